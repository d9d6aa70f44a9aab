"""simicl upgrade."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import bullet_list


def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A workspace.")] = Path(),
    force: Annotated[
        bool, typer.Option("--force", help="Also replace code that you edited. It is backed up.")
    ] = False,
) -> None:
    """Bring a workspace's code and parameters up to this release. Your values and results stay.

    \b
    Example:
      simicl upgrade study && cd study && dvc repro
    """
    from ..workspace.upgrade import upgrade_workspace

    done = upgrade_workspace(folder, force)
    if not (done.changed_files or done.new_parameters):
        typer.echo(f"The workspace is up to date with simicl {done.version}.")
        return
    typer.echo(f"Upgraded the workspace to simicl {done.version}: {done.changed_files} file(s).")
    if done.backed_up:
        typer.echo(
            f"Your edited files are kept in {done.backup}:{bullet_list(done.backed_up, 999)}"
        )
    if done.new_parameters:
        added = bullet_list(done.new_parameters, 999)
        typer.echo(f"New in params.yaml, with values that keep the old behaviour:{added}")
    if done.rerun:
        stages = textwrap.fill(
            ", ".join(done.rerun), 80, initial_indent="  ", subsequent_indent="  "
        )
        typer.echo(
            "The code of these stages changed, so `dvc repro` will rerun them, and any that "
            f"follow if their results change:\n{stages}\n"
            "What the store holds is not embedded again."
        )
    typer.echo('Next, commit it: git add --all && git commit -m "Upgrade simicl"')
