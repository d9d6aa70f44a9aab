"""CSV and TSV, with Kaggle's Flickr files and Hugging Face's metadata.csv."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from ..datasets.text_files import PHOTO_NAME, read_text, unquote
from ..errors import InputError
from .records import Columns, Record, table_records

SEPARATORS = "\t,;|"
LINES_ABOVE_THE_HEADER = 50
# What `cleaned_files` puts before a cell that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?='*[=+\-@])")
_KAGGLES_BROKEN_ROW = re.compile(r"\s*(\d+)\s+(.*)")

csv.field_size_limit(2**31 - 1)  # a caption's own limit has the better message


def read_delimited(path: Path, given: Columns) -> Iterator[Record]:
    lines = io.StringIO(read_text(path, keep_line_ends=True), newline="").readlines()
    first_row, separator, names = _find_header(path, lines, given)

    def rows() -> Iterator[tuple[str, dict[str, str]]]:
        for number, cells in _rows(path, lines, first_row, separator):
            origin = f"{path}, line {number}"
            if separator == "|" and len(cells) == 2 and names[1:] == ["comment_number", "comment"]:
                broken = _KAGGLES_BROKEN_ROW.fullmatch(cells[1])
                cells = [cells[0], *broken.groups()] if broken else cells
            width = max(position for position, name in enumerate(names, start=1) if name)
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{origin} has more cells than the {width} columns. "
                    f"Put a caption that holds {separator!r} in double quotes."
                )
            if [cell.strip() for cell in cells] != names:  # joined files repeat their header
                yield origin, dict(zip(names, (_GUARD.sub("", c) for c in cells), strict=False))

    return table_records(path, [name for name in names if name], rows(), given)


def _find_header(path: Path, lines: list[str], given: Columns) -> tuple[int, str, list[str]]:
    """The index of the first row of data, the separator, and the columns' names."""
    best: tuple[int, str, list[str]] | None = None
    for number, line in enumerate(lines[:LINES_ABOVE_THE_HEADER]):
        splits = {
            s: [c.strip() for c in next(csv.reader([line], delimiter=s), [])] for s in SEPARATORS
        }
        for separator, cells in splits.items():
            if given.image_among(cells) and given.captions_among(cells):
                return number + 1, separator, cells
        separator = max(splits, key=lambda s: sum(map(bool, splits[s])))
        if sum(map(bool, splits[separator])) < 2:
            continue
        if not PHOTO_NAME.search(line):
            best = (number + 1, separator, splits[separator])  # a header with unusual names
        elif best:
            break
        else:
            first = [s for s in SEPARATORS if re.fullmatch(rf"[^{SEPARATORS}]+\.\w+", splits[s][0])]
            if first:
                return number, first[0], ["image", "caption"]
    if best is None:
        raise InputError(f"{path} has no header with a photo column and a caption column.")
    return best


def _rows(path: Path, lines: list[str], first: int, separator: str) -> list[tuple[int, list[str]]]:
    """Each row's cells, with the number of its first line."""
    # Files with tabs or bars often have no quoting, so a quote there may be the caption's own.
    may_be_unquoted = separator in "\t|"
    reader = csv.reader(
        lines[first:], delimiter=separator, strict=True, skipinitialspace=not may_be_unquoted
    )
    swallowed_row = re.compile(rf"[\r\n]\S*(?:{PHOTO_NAME.pattern})\s*{re.escape(separator)}", re.I)
    rows, number = [], first + 1
    try:
        for cells in reader:
            if any(map(swallowed_row.search, cells)):
                raise csv.Error
            rows.append((number, cells))
            number = first + reader.line_num + 1
    except csv.Error as error:
        if not may_be_unquoted:
            raise InputError(
                f"{path}, line {number}: a cell opens with a double quote but does not end with "
                "one. Quote the whole cell, and double the quotes inside it."
            ) from error
        numbered = enumerate(lines[first:], start=first + 1)
        return [(n, [unquote(cell) for cell in line.split(separator)]) for n, line in numbered]
    return rows
