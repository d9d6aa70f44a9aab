"""simicl diff."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import InputError, first_line, printable_lines
from ..core.workspace_paths import EVALUATIONS
from . import options

if TYPE_CHECKING:
    from ..study.results import Results

WORKSPACE = "workspace"


def diff(
    old: Annotated[str, typer.Argument(metavar="[A]", help="A commit or an experiment.")] = "HEAD",
    new: Annotated[
        str, typer.Argument(metavar="[B]", help="Another one. By default, the workspace.")
    ] = WORKSPACE,
    as_json: options.AsJson = False,
) -> None:
    """Say how each method's score changed between two runs of a study, and whether that is noise.

    \b
    Examples:
      dvc exp run -S curriculum.L=5 && simicl diff
      simicl diff main more-buckets
    """
    from ..report.verdicts import change_section, interval_metrics
    from ..study.results import changes

    if not Path("dvc.yaml").is_file():
        raise InputError("This folder is no workspace. Run simicl diff beside a study's dvc.yaml.")
    before, after = _results(old), _results(new)
    metric, verdicts = changes(before, after, (old, new))
    known = [set(own.photos["references"]) for own in (before, after)]
    if not (known[0] <= known[1] or known[1] <= known[0]):
        typer.echo("Warning: some test photos' own captions have changed too.", err=True)
    if as_json:
        methods = {v.method: interval_metrics(v) | {"verdict": v.outcome} for v in verdicts}
        typer.echo(json.dumps({"metric": metric, "methods": methods}))
    else:
        typer.echo(printable_lines(change_section(verdicts, metric, old, new).text()))


def _results(revision: str) -> "Results":
    from ..study.results import INDEX, Results

    def load(folder: Path) -> Results:
        if not (folder / INDEX).is_file():
            raise InputError(
                f"{revision} holds no results of this release. Run `dvc repro` there, and commit."
            )
        return Results.load(folder)

    if revision == WORKSPACE:
        return load(EVALUATIONS)

    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException
    from scmrepo.exceptions import SCMError

    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = DVCFileSystem(rev=revision)
            files.repo.scm.resolve_rev(revision)  # or a wrong name would pass for an empty commit
            if files.exists(stored := EVALUATIONS.as_posix()):
                files.get(stored, f"{scratch}/results", recursive=True)
        except (DvcException, SCMError, FileNotFoundError) as error:
            raise InputError(
                f"The results of {revision} cannot be read: {first_line(error)}. `dvc exp list` "
                "names the experiments, and `dvc fetch --all-commits` gets results from a remote."
            ) from error
        return load(Path(scratch, "results"))
