"""Options that several commands share, and their output's safeguards."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError

FILE_HELP = "CSV, TSV, JSON, JSONL, Parquet or .token, or a folder with a .txt beside each photo."

CaptionFile = Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP)]
Images = Annotated[
    Path | None,
    typer.Option("--images", metavar="DIR", help="The photos. By default, FILE's folder."),
]
ImageColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of photo names, if it is unusual.")
]
CaptionColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of captions, if it is unusual.")
]
GroupColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Photos that agree in it share a split.")
]
SplitSeed = Annotated[
    int, typer.Option("--seed", min=0, help="Of the splits, if the file has none.")
]
SkipBroken = Annotated[
    bool,
    typer.Option("--skip-broken", help="Leave out missing or broken photos and empty captions."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def photo_folder(file: Path, images: Path | None) -> Path:
    return images or (file if file.is_dir() else file.parent)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Before any long work, and so that no output replaces an input or another output."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken or path.is_dir():
            raise InputError(
                f"{path} is a folder, an input or another output. Choose another name."
            )
        taken.add(path.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)


def check_parquet_name(path: Path | None) -> None:
    if path and path.suffix.lower() != ".parquet":
        raise InputError(f"{path} will be a Parquet table, so its name must end in .parquet.")
