"""Line-based caption files and photo lists."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from PIL import Image

from ..errors import InputError

SEPARATORS = ",;|"
_EXTENSIONS = "|".join(map(re.escape, Image.registered_extensions()))
PHOTO_NAME = re.compile(rf"({_EXTENSIONS})\b|#\d", re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_text(path: Path, keep_line_ends: bool = False) -> str:
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    return text if keep_line_ends else re.sub(r"\r\n?", "\n", text)


def records(path: Path) -> Iterator[tuple[str, str]]:
    """Each line with its place for messages, without empty rows or a title at the top."""
    lines = enumerate(read_text(path).split("\n"), start=1)  # splitlines() would also cut at U+2028
    for number, row in dropwhile(lambda line: not PHOTO_NAME.search(line[1]), lines):
        if row.strip().strip(SEPARATORS + '"\t '):
            yield f"{path}, line {number}", row.strip()


def unquote(cell: str) -> str:
    """Undo a spreadsheet's quoting. Other quotes belong to the text."""
    quoted = _QUOTED.fullmatch(cell.strip())
    return (quoted[1].replace('""', '"') if quoted else cell).strip()
