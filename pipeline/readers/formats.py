"""Which reader a caption file needs, and the limits that hold for all."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..datasets.json_files import read_json
from ..errors import InputError
from .coco import read_coco
from .delimited import read_delimited
from .json_lines import read_json_lines
from .json_list import read_json_list
from .karpathy import read_karpathy
from .parquet import read_parquet
from .records import Columns, Record
from .sidecar import read_sidecars, sidecar_files
from .token import is_token_file, read_token

LARGEST_FILE = 2**30
LONGEST_CAPTION = 10_000
METADATA_FILES = ["metadata.jsonl", "metadata.csv", "metadata.parquet"]


def _read_json(path: Path, given: Columns) -> Iterator[Record]:
    match content := read_json(path):
        case list():
            return read_json_list(content, path, given)
        case {"annotations": list(rows)} if "images" not in content:
            return read_json_list(rows, path, given)
        case {"annotations": _}:
            return read_coco(content, path)
        case {"images": _}:
            return read_karpathy(content, path)
    raise InputError(f"{path} is neither a list of pairs, nor in COCO's or Karpathy's layout.")


def _read_text(path: Path, given: Columns) -> Iterator[Record]:
    return read_token(path) if is_token_file(path) else read_delimited(path, given)


READERS: dict[str, Callable[[Path, Columns], Iterator[Record]]] = {
    ".csv": _read_text,
    ".tsv": _read_text,
    ".txt": _read_text,
    ".token": lambda path, _: read_token(path),
    ".json": _read_json,
    ".jsonl": read_json_lines,
    ".parquet": read_parquet,
}


def read_records(path: Path, photo_folder: Path, given: Columns) -> tuple[list[Record], list[Path]]:
    """The records, and the files that they came from. A folder holds metadata or .txt files."""
    if path.is_dir():
        path = next((path / name for name in METADATA_FILES if (path / name).is_file()), path)
    if path.is_dir():
        sidecars = sidecar_files(path, photo_folder)
        files, unread = list(dict.fromkeys(sidecars.values())), read_sidecars(sidecars)
        _check_sizes(files)
    elif not path.is_file():
        raise InputError(f"There is no caption file {path}.")
    elif path.suffix.lower() not in READERS:
        raise InputError(
            f"{path} is of no kind that simicl reads. Save it as {', '.join(READERS)}."
        )
    else:
        _check_sizes(files := [path])
        unread = READERS[path.suffix.lower()](path, given)

    records = [check_record(record) for record in unread]
    if not records:
        raise InputError(f"{path} holds no captions.")
    if given.group and not any(record.group for record in records):
        raise InputError(f"{path} has no values in a column {given.group!r} to group by.")
    return records, files


def _check_sizes(files: list[Path]) -> None:
    for file in files:
        if file.stat().st_size > LARGEST_FILE:
            raise InputError(f"{file} is larger than the limit of 1 GiB. Split it into parts.")


def check_record(record: Record) -> Record:
    if len(record.caption) > LONGEST_CAPTION:
        raise InputError(
            f"{record.origin}: the caption has {len(record.caption):,} characters, "
            f"and the limit is {LONGEST_CAPTION:,}."
        )
    try:
        (record.image + record.caption + record.group).encode()
    except UnicodeEncodeError as error:  # JSON can spell half an emoji
        raise InputError(f"{record.origin}: the text holds half of a Unicode character.") from error
    return record
