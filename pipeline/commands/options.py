"""Options that several commands share, and their output's safeguards."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError

FILE_HELP = (
    "CSV, TSV, XLSX, JSON, JSONL, Parquet or .token; a folder with a .txt beside each photo; or "
    "shards: a .tar or a table with pictures, a folder of them, or a pattern such as "
    "'data/{000..099}.tar'. Or hf://datasets/ORG/NAME."
)
CAPTIONER_HELP = (
    "A trained captioner's folder, a vision-language model, or a server's URL. "
    "By default SmolVLM-256M, untuned."
)
VLM_HELP = "The judge of --thorough: a vision-language model, its folder, or a server's URL."
BEAM = 3


def local(file: Path | None) -> Path | None:
    """Downloads what hf:// names."""
    if not (file and file.parts[:1] == ("hf:",)):
        return file
    from ..formats.hub import downloaded

    return downloaded(file)


CaptionFile = Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP, callback=local)]
References = Annotated[
    Path,
    typer.Option(
        metavar="FILE", help="True captions, in any format that `check` reads.", callback=local
    ),
]
OnlyPredicted = Annotated[
    bool, typer.Option("--only-predicted", help="Pass over images that have no prediction.")
]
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
    str | None,
    typer.Option(
        metavar="NAME",
        help="Photos that agree in it share a split. By default one such as patient_id, or: none.",
    ),
]
SplitSeed = Annotated[
    int, typer.Option("--seed", min=0, help="Of the splits, if the file has none.")
]
SkipBroken = Annotated[
    bool,
    typer.Option("--skip-broken", help="Leave out missing or broken photos and empty captions."),
]
KeepCopiesTogether = Annotated[
    bool,
    typer.Option(help="Copies and other related photos share a split, as in a study."),
]
ServedModel = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which model, if the URL's server has several.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def photo_folder(file: Path, images: Path | None) -> Path:
    from ..core.files import read_record
    from ..formats.shards import own_folder
    from ..pairs.table import PAIRS_FILE, SOURCE_FILE, Place

    source = file.parent / SOURCE_FILE
    if not images and file.match(f"data/*/{PAIRS_FILE}") and source.is_file():  # a study's table
        return Place.of_record(read_record(source), file.parents[2]).photo_folder
    return images or own_folder(file)


def check_outputs(outputs: Sequence[Path | None], inputs: Iterable[Path]) -> None:
    """Before any long work: each can be written, and replaces no input and no other output."""
    paths = [path for path in outputs if path]
    # By the file itself, since links and letter case give one file several names.
    taken = {_identity(path) for path in inputs} if any(map(Path.exists, paths)) else set()
    for path in paths:
        if _identity(path) in taken or path.is_dir():
            raise InputError(
                f"{path} is a folder, an input or another output. Choose another name."
            )
        taken.add(_identity(path))
        check_writable(path)


def check_copy(
    file: Path, output: Path, into_a_folder: bool, others: Sequence[Path | None]
) -> None:
    """For a revised copy of `file`, which is of the same kind."""
    if into_a_folder:
        check_new_folder(output, file, others)
    elif file.suffix.lower() == ".xlsx":
        if output.suffix.lower() != ".csv":
            raise InputError(
                f"A workbook is not written back, since its formulas and formats would be lost. "
                f"Name {output.with_suffix('.csv')} instead, which gets every column of the sheet."
            )
    elif output.suffix.lower() != file.suffix.lower():
        raise InputError(
            f"{output} will be of the same kind as {file}, so it must end in {file.suffix}."
        )


def check_new_folder(output: Path, file: Path, others: Sequence[Path | None]) -> None:
    """For a copy of `file`, beside the `others` outputs."""
    if output.resolve().is_relative_to(file.resolve()):
        raise InputError(
            f"{output} would lie in {file}, which is never changed. Choose another name."
        )
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} exists already. Name a new or an empty folder.")
    for path in filter(None, others):
        if path.resolve().is_relative_to(output.resolve()):
            raise InputError(f"{path} would lie in the new folder {output}. Put it beside it.")
    check_writable(output)


def check_writable(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _identity(path: Path) -> object:
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return os.path.abspath(path).casefold()  # noqa: PTH100 (resolve() may raise too)
    return stat.st_dev, stat.st_ino


def names_a_pretrained_model(name: str) -> bool:
    """At once, and without taking a mistyped folder for a name on Hugging Face."""
    if Path(name, "config.json").is_file() or name.startswith("open_clip:"):
        return True
    parts = Path(name).parts
    return len(parts) == 2 and not name.startswith((".", "/")) and not Path(parts[0]).exists()


def with_served_model(model: str | None, *names: str | None) -> list[str | None]:
    """The names of models, with `--served-model` joined to those that are URLs."""
    from ..encoders.checkpoints import is_served, served_name  # which imports pandas

    if model and not any(name and is_served(name) for name in names):
        raise InputError("--served-model needs a server's URL, such as http://127.0.0.1:8000/v1.")
    return [served_name(name, model) if name and is_served(name) else name for name in names]


def check_captioner(name: str | None) -> None:
    from ..encoders.checkpoints import is_served

    if name is not None and not (
        is_served(name) or Path(name, "model.json").is_file() or names_a_pretrained_model(name)
    ):
        raise InputError(f"{name} holds no captioner. A study's are in data/models/METHOD/seed0.")


def model_files(name: str | None) -> list[Path]:
    """Those of a model that is given as a folder, which are inputs too."""
    return list(Path(name).glob("*")) if name else []


def check_parquet_name(path: Path | None) -> None:
    if path and path.suffix.lower() != ".parquet":
        raise InputError(f"{path} will be a Parquet table, so its name must end in .parquet.")
