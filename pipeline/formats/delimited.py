"""CSV and TSV, with Kaggle's Flickr files and Hugging Face's metadata.csv."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec, module_from_spec
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import InputError
from .chat import TURNS_NAMES
from .photo_names import PHOTO_ENDING
from .records import Document, Hints, on_one_line, read_lines, save, with_endings
from .tables import Chosen, Columns, caption_columns, image_columns, table_document

SEPARATORS = "\t,;|"
LINES_ABOVE_THE_HEADER = 50
# Where a spreadsheet may begin a formula: it splits at semicolons in some countries, and then
# quotes no longer protect a line break.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"(?=['\"]*[=+\-@])"
_KAGGLES_BROKEN_ROW = re.compile(r"\s*(\d+)\s+(.*)")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def _own_csv_module() -> Any:
    """A second instance of the parser, with a limit on a cell's length of its own."""
    spec = find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(2**31 - 1)  # a caption's own limit has the better message
    return module


csv = _own_csv_module()


class Header(NamedTuple):
    first_row: int  # the index of the first line of data
    separator: str
    names: list[str]
    titles: int = 0  # lines of text above a first row that has no header


class Row(NamedTuple):
    line: int
    cells: list[str]
    text: str  # as written


def guarded(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run. Reading takes it off again."""
    return re.sub(_CELL_START + _FORMULA, "'", cell)


def _unguarded(cell: str) -> str:
    return re.sub(f"{_CELL_START}'{_FORMULA}", "", cell) if "'" in cell else cell


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. Other quotes belong to the text."""
    match = _QUOTED.fullmatch(cell.strip())
    return (match[1].replace('""', '"') if match else cell).strip()


def read_delimited(path: Path, mark: str, lines: list[str], hints: Hints) -> Document:
    first_row, separator, names, titles = _find_header(path, lines, hints)
    rows, has_quoting = _rows(path, lines, first_row, separator)
    columns = Columns(path, [name for name in names if name], hints)
    width = max(position for position, name in enumerate(names, start=1) if name)
    # Each column is a cell of its own, but for the unnamed first one that is pandas' index.
    keys = [
        name if name and name not in names[:at] else f"column {at + 1}"
        for at, name in enumerate(names)
    ]

    def by_name(row: Row) -> dict[str, str]:
        cells = row.cells
        if separator == "|" and len(cells) == 2 and names[1:] == ["comment_number", "comment"]:
            broken = _KAGGLES_BROKEN_ROW.fullmatch(cells[1])
            cells = [cells[0], *broken.groups()] if broken else cells
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {row.line} has more cells than the {width} columns. "
                f"Put a caption that holds {separator!r} in double quotes."
            )
        if [cell.strip() for cell in cells] == names:  # joined files repeat their header
            return {}
        return dict(zip(keys, map(_unguarded, cells), strict=False))

    def with_cells(row: Row, changes: Mapping[str, str]) -> str:
        """The other cells keep their very characters."""
        text = row.text.rstrip("\r\n")
        cell = rf" *{_QUOTED.pattern}(?={re.escape(separator)}|$)|" * has_quoting
        found = re.finditer(rf"(?:^|(?<={re.escape(separator)}))(?:{cell}[^{separator}]*)", text)
        cells = [match[0] for match in found]
        if len(cells) < len(by_name(row)):  # Kaggle's row that lacks a bar
            cells = [*by_name(row).values()]
        for name, value in changes.items():
            cells += [""] * (names.index(name) + 1 - len(cells))
            value = guarded(value if has_quoting else on_one_line(value))
            was_quoted = cells[names.index(name)].lstrip().startswith('"')
            plain = not (was_quoted or re.search(rf'^"|[{separator}\r\n]', value))
            plain &= '"' not in value or separator in "\t|"
            cells[names.index(name)] = value if plain else quoted(value)
        return separator.join(cells) + row.text[len(text) :]

    def write(output: Path, chosen: Chosen) -> None:
        texts = (with_cells(rows[at], own) if own else rows[at].text for at, own in chosen)
        save(output, chain([mark], lines[:first_row], with_endings(texts, lines[0])))

    def row_at(number: int) -> dict[str, str]:
        return by_name(rows[number]) | {"column 1": ""}

    origins = (f"{path}, line {row.line}" for row in rows)
    document = table_document(path, origins, row_at, lambda _: columns, write)
    notes = [f"Took {titles} line(s) at the top of {path.name} for a title."] if titles else []
    return replace(document, notes=notes, columns=columns.names)


def read_rows(path: Path, hints: Hints, needed: Sequence[str]) -> list[tuple[str, dict[str, str]]]:
    """Of a table that holds no pairs: each row's origin, and its cells by lower-case column."""
    _, lines = read_lines(path)
    first_row, separator, names, _ = _find_header(path, lines, hints)
    names = [name.lower() for name in names]
    if lacking := [name for name in needed if name not in names]:
        raise InputError(f"{path} has no column {lacking[0]!r}. It needs {', '.join(needed)}.")
    rows = []
    for row in _rows(path, lines, first_row, separator)[0]:
        cells = [_unguarded(cell).strip() for cell in row.cells]
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {row.line} has more cells than the {len(names)} columns."
            )
        if any(cells):
            named = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
            rows.append((f"{path}, line {row.line}", named))
    return rows


def as_new_line(row: Sequence[object], separator: str) -> str:
    """A row with a line break is quoted whole, which tells it from a quote that never closes."""
    cells = [guarded(v) if isinstance(v, str) else "" if v is None else str(v) for v in row]
    whole = any(re.search(r"[\r\n]", cell) for cell in cells)
    cells = [quoted(c) if whole or separator in c or '"' in c else c for c in cells]
    return separator.join(cells) + "\r\n"


def _find_header(path: Path, lines: list[str], hints: Hints) -> Header:
    def is_photo(cell: str) -> bool:
        has_ending = re.search(f"{PHOTO_ENDING}$", cell) is not None
        return has_ending or cell in (hints.photos or ()) or hints.is_known(cell)

    unusual: Header | None = None
    for number, line in enumerate(lines[:LINES_ABOVE_THE_HEADER]):
        splits = {
            s: [c.strip() for c in next(csv.reader([line], delimiter=s), [])] for s in SEPARATORS
        }
        for separator, cells in splits.items():
            captions = caption_columns(cells, hints)
            if captions and (image_columns(cells, hints) or captions[0] in TURNS_NAMES):
                return Header(number + 1, separator, cells)
        widest = max(splits, key=lambda s: sum(map(bool, splits[s])))
        if sum(map(bool, splits[widest])) < 2:
            continue
        if not any(is_photo(cell) for cells in splits.values() if cells[1:] for cell in cells):
            unusual = Header(number + 1, widest, splits[widest])
            continue
        if unusual:
            break
        for place, names in enumerate((["image", "caption"], ["caption", "image"])):
            for separator, cells in splits.items():
                if cells[1:] and is_photo(cells[place]):
                    return _without_header(lines, Header(number, separator, names), is_photo)
        raise InputError(
            f"{path}, line {number + 1} names a photo, but no header above it says which column "
            "holds the captions."
        )
    if unusual is None:
        raise InputError(f"{path} has no header with a photo column and a caption column.")
    return unusual


def _without_header(lines: list[str], header: Header, is_photo: Callable[[str], bool]) -> Header:
    """A line above the first whole row is a title, unless it names a photo."""
    above = [unquoted(line.strip().strip(SEPARATORS)) for line in lines[: header.first_row]]
    first_row = next((at for at, text in enumerate(above) if is_photo(text)), len(above))
    return header._replace(first_row=first_row, titles=sum(map(bool, above[:first_row])))


def _rows(path: Path, lines: list[str], first: int, separator: str) -> tuple[list[Row], bool]:
    """The rows, and whether quotes protect a separator or a line break in them."""
    # Files with tabs or bars often have no quoting, so a quote there may be the caption's own.
    may_be_unquoted = separator in "\t|"
    reader = csv.reader(
        lines[first:], delimiter=separator, strict=True, skipinitialspace=not may_be_unquoted
    )
    swallowed_row = re.compile(rf"[\r\n]\S*(?:{PHOTO_ENDING}|#\d)\s*{re.escape(separator)}")
    rows, start = [], first
    try:
        for cells in reader:
            text = "".join(lines[start : first + reader.line_num])
            all_quoted = text.rstrip("\r\n") == separator.join(map(quoted, cells))
            if not all_quoted and any(map(swallowed_row.search, cells)):
                raise csv.Error
            rows.append(Row(start + 1, cells, text))
            start = first + reader.line_num
    except csv.Error as error:
        if not may_be_unquoted:
            raise InputError(
                f"{path}, line {start + 1}: a cell opens with a double quote but does not end "
                "with one. Quote the whole cell, and double the quotes inside it."
            ) from error
        numbered = enumerate(lines[first:], start=first + 1)
        return [Row(n, [*map(unquoted, t.split(separator))], t) for n, t in numbered], False
    return rows, True
