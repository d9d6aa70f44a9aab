"""simicl init."""

import shlex
import shutil
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ..core.errors import InputError, printable
from . import options

MINUTES, FOLDS = 15, 5


class InitCommand(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from ..core.methods import DEFAULT_CAPTIONER

        for at, (word, following) in enumerate(pairwise([*args, "-"])):
            if word == "--pretrained" and following.startswith("-"):
                args[at] = f"--pretrained={DEFAULT_CAPTIONER}"
        return super().parse_args(ctx, args)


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
    folds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=20,
            help=f"How many parts are tested in turn. By default {FOLDS}, or the file's own split.",
        ),
    ] = None,
    pretrained: Annotated[
        str | None,
        typer.Option(metavar="[MODEL]", help="Fine-tune this captioner, or SmolVLM-256M."),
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
      simicl init study --captions captions.csv --images photos --pretrained --minutes 120
    """
    from ..workspace.creation import check_free, create_workspace, repository_around
    from ..workspace.sizing import sizing_for

    columns = image_column, caption_column, group_column
    if not captions and any((images, minutes, folds, pretrained, *columns)):
        raise InputError("Name the caption file too, with --captions FILE.")
    check_free(folder)
    entry, sizing = None, None
    if captions:
        from ..encoders.checkpoints import current_commit, hub_name
        from ..formats.own_data import CaptionFile, read_own_data
        from ..formats.records import Hints
        from ..pairs.caveats import language_notes
        from ..pairs.part import Part
        from ..pairs.source import with_origins
        from ..study.folds import Folds, for_folds

        if pretrained and Path(pretrained).expanduser().exists():
            pretrained = str(Path(pretrained).expanduser().resolve())
        elif pretrained:
            current_commit(hub_name(pretrained) or pretrained)  # which refuses a wrong name
        root = options.photo_folder(captions, images)
        data = read_own_data(captions, root, Hints(*columns), seed, keep_copies_together=True)
        data.check_splits()
        has_splits = any(pair.given in ("val", "test") for pair in data.usable.pairs)
        count = folds or (1 if has_splits else FOLDS)
        data = replace(data, usable=for_folds(data.usable, count))
        table = with_origins(data.prepare(skip_broken), data.usable)
        for note in [*table.notes, *language_notes(table.captions())]:
            typer.echo(printable(note), err=True)
        drawn = Folds.draw(table, count, Part(), seed, str(captions))
        if (groups := drawn.groups()).nunique() < len(groups):
            counted = f"{len(groups)} photos form {groups.nunique()} groups"
            typer.echo(f"Related photos stay together, so the {counted}.", err=True)
        sizing = sizing_for(drawn, minutes or MINUTES, pretrained)
        if sizing.total_photos:  # which may hold too few groups
            Folds.draw(table, count, Part(total_photos=sizing.total_photos), seed, str(captions))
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
            total_photos=sizing.total_photos,
        ).model_dump()
        entry |= {key: entry.pop(key) for key in Part.model_fields}  # last, as in the other entries
    around = repository_around(folder)
    create_workspace(folder, entry, sizing.changes if sizing else {})

    if around:
        typer.echo(f"The workspace has its own git repository, and is no part of that in {around}.")
    if sizing:
        typer.echo(sizing.summary)
    typer.echo(f"The workspace is ready. Its parameters are in {folder / 'params.yaml'}. Next:")
    tools = Path(sys.executable).parent
    if Path(shutil.which("python") or "").parent != tools:  # DVC runs each stage as `python ...`
        typer.echo(f'  export PATH={shlex.quote(str(tools))}:"$PATH"')
    typer.echo(f"  cd {shlex.quote(str(folder))}\n  dvc repro")
