"""simicl init."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError, printable
from . import options

MINUTES = 60


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Nothing in it is overwritten.")],
    captions: Annotated[
        Path | None, typer.Option(metavar="FILE", help=options.FILE_HELP, callback=options.local)
    ] = None,
    images: options.Images = None,
    minutes: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help=f"How long the study may take. By default, {MINUTES}."
        ),
    ] = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumn = None,
    group_column: options.GroupColumn = None,
    seed: options.SplitSeed = 0,
    skip_broken: options.SkipBroken = False,
) -> None:
    """Make a git and DVC workspace in which `dvc repro` runs a study: on your data, or the demo.

    \b
    Examples:
      simicl init study
      simicl init study --captions captions.csv --images photos
    """
    from ..workspace.creation import check_free, create_workspace
    from ..workspace.sizing import sizing_for

    if not captions and (images or minutes or image_column or caption_column or group_column):
        raise InputError("Name the caption file too, with --captions FILE.")
    check_free(folder)
    entry, sizing = None, None
    if captions:
        from ..formats.own_data import CaptionFile, read_own_data
        from ..formats.records import Hints
        from ..pairs.caveats import language_notes

        root = options.photo_folder(captions, images)
        data = read_own_data(
            captions,
            root,
            Hints(image_column, caption_column, group_column),
            seed,
            keep_copies_together=True,
        )
        data.check_splits()
        table = data.prepare(skip_broken)
        table.check_splits(captions)
        for note in [*table.notes, *language_notes(table.pairs["caption"].tolist())]:
            typer.echo(printable(note), err=True)
        sizing = sizing_for(table, minutes or MINUTES)
        entry = CaptionFile(
            layout="captions",
            root=str(root.resolve()),
            file=str(captions.absolute()),
            image_column=image_column,
            caption_column=caption_column,
            group_column=group_column,
            seed=seed,
            skip_broken=skip_broken,
            keep_copies_together=True,
        ).model_dump(exclude={*sizing.part.limits()})
        entry |= sizing.part.limits()
    create_workspace(folder, entry, sizing.changes if sizing else {})

    if sizing:
        typer.echo(sizing.summary)
    typer.echo(f"The workspace is ready. Its parameters are in {folder / 'params.yaml'}. Next:")
    tools = Path(sys.executable).parent
    if Path(shutil.which("python") or "").parent != tools:  # DVC runs each stage as `python ...`
        typer.echo(f'  export PATH={shlex.quote(str(tools))}:"$PATH"')
    typer.echo(f"  cd {shlex.quote(str(folder))}\n  dvc repro")
