"""Flickr's .token files: PHOTO#NUMBER, a tab, the caption."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..datasets.text_files import SEPARATORS, records, unquote
from ..errors import InputError, bullet_list
from .records import Record

_LINE = re.compile(rf'"?([^#]+)#\d+"?(?: *([\t{SEPARATORS}])|\s|$)(.*)')
_FIRST_CELL = re.compile(rf'"?[^\t{SEPARATORS}#]+\.\w+#\d+(?:["\s{SEPARATORS}]|$)')


def is_token_file(path: Path) -> bool:
    return any(_FIRST_CELL.match(row) for _, row in [next(records(path), ("", ""))])


def read_token(path: Path) -> Iterator[Record]:
    problems = []
    for origin, row in records(path):
        match = _LINE.fullmatch(row)
        if match is None:
            problems.append(f"{origin}: expected PHOTO#NUMBER, a tab and a caption: {row[:60]!r}")
            continue
        image, separator, cell = match[1].strip(), match[2] or "\t", match[3].strip()
        cell = cell.rstrip(separator)  # a spreadsheet's empty columns
        caption = unquote(cell)
        if caption == cell and separator in cell:
            problems.append(f"{origin}: a third column, or a caption with {separator!r} unquoted")
        else:
            yield Record(image, caption, origin)
    if problems:
        raise InputError(f"{len(problems)} line(s) cannot be read:{bullet_list(problems)}")
