"""Which format a caption file has."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .coco import is_cocos, read_coco
from .delimited import read_delimited
from .flickr import is_token_file, read_token
from .folder import read_folder
from .json_file import JsonFile, is_json_lines, load_json
from .json_rows import read_json_lines, read_json_rows
from .karpathy import is_karpathys, read_karpathy
from .labels import labelled
from .parquet import read_parquet
from .records import Document, Hints, check_size, kind_of, read_lines
from .workbook import WORKBOOK, read_workbook

# By what their content looks like. Any other JSON is taken for rows.
JSON_FORMATS: dict[Callable[[Any], bool], Callable[[JsonFile, Hints], Document]] = {
    is_cocos: read_coco,
    is_karpathys: read_karpathy,
}


def _read_json(path: Path, hints: Hints) -> Document:
    if is_json_lines(path):
        return read_json_lines(path, hints)
    file = load_json(path, hints)
    readers = (read for recognises, read in JSON_FORMATS.items() if recognises(file.content))
    return next(readers, read_json_rows)(file, hints)


def _read_text(path: Path, hints: Hints) -> Document:
    mark, lines = read_lines(path)
    if is_token_file(lines):
        return read_token(path, hints)
    return read_delimited(path, mark, lines, hints)


FORMATS: dict[str, Callable[[Path, Hints], Document]] = {
    ".csv": _read_text,
    ".tsv": _read_text,
    ".txt": _read_text,
    ".token": read_token,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".parquet": read_parquet,
    WORKBOOK: read_workbook,
}
_NAMES_A_TEXT_FILE = re.compile(r"(?i)\S+\.(?:txt|md|caption|json|xml)")


def read_document(path: Path, hints: Hints) -> Document:
    return labelled(_read(path, hints), hints)


def _read(path: Path, hints: Hints) -> Document:
    if path.is_dir():
        return read_folder(path, hints, _read)
    if not path.is_file():
        raise InputError(f"There is no caption file {path}.")
    if kind_of(path) not in FORMATS or path.suffix.lower() != kind_of(path) == ".parquet":
        raise InputError(
            f"{path} is of no kind that simicl reads. Save it as {', '.join(FORMATS)}."
        )
    check_size(path)
    document = FORMATS[kind_of(path)](path, hints)
    if not document.records:
        raise InputError(f"{path} holds no captions.")
    sample = document.records[:: len(document.records) // 200 + 1]
    named = [record for record in sample if _NAMES_A_TEXT_FILE.fullmatch(record.caption)]
    if 2 * len(named) > len(sample):
        raise InputError(
            f"{named[0].origin}: the captions are names of text files, such as {named[0].caption}. "
            "Put their text into the column, name another with --caption-column, or give a folder "
            "with a dog.txt beside each dog.jpg."
        )
    return document
