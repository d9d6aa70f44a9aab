"""simicl upgrade."""

from pathlib import Path
from typing import Annotated

import typer

from .. import __version__
from ..core.errors import bullet_list


def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A workspace.")] = Path(),
    force: Annotated[
        bool,
        typer.Option("--force", help="Also replace a dvc.yaml that you edited. It is backed up."),
    ] = False,
) -> None:
    """Bring a workspace up to this release. Your parameters, results and edited files stay.

    \b
    Example:
      simicl upgrade study && cd study && dvc repro
    """
    from ..workspace.upgrade import upgrade_workspace

    done = upgrade_workspace(folder, force)
    if done.release == __version__ and not (done.changed_files or done.new_parameters):
        typer.echo(f"The workspace is up to date with simicl {__version__}.")
        return
    typer.echo(f"Upgraded the workspace from simicl {done.release} to {__version__}.")
    if done.backup:
        typer.echo(f"Your edited dvc.yaml is kept as {done.backup}.")
    if done.kept:
        typer.echo(f"You edited these, so they stay as they are:{bullet_list(done.kept, 999)}")
    if done.no_longer_run:
        typer.echo(
            "Warning: you edited or added these files. They stay, but no longer run, since stages "
            "now run the installed simicl. Move a scorer or a pacing rule into plugins/, where "
            f"example.py shows how:{bullet_list(done.no_longer_run, 999)}"
        )
    if done.new_parameters:
        added = bullet_list(done.new_parameters, 999)
        typer.echo(f"New in params.yaml, with values that keep the old behaviour:{added}")
    typer.echo(
        "`dvc repro` will rerun the stages whose results may differ, and trains the models "
        "again. What the store holds is not embedded again."
    )
    typer.echo('Next, commit it: git add --all && git commit -m "Upgrade simicl"')
