"""What a table's cell holds: text, an object with text, or a list, which may be written as text."""

import ast
import hashlib
import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..core.errors import InputError
from . import exact_json
from .records import LONGEST_CAPTION

TEXT_KEYS = ["caption", "text", "raw", "value", "content"]  # of a caption that is an object
# What people and programs write where they have no value, in lower case.
NO_VALUE = {"", "nan", "none", "null", "na", "n/a", "#n/a", "<na>", "unknown", "-", "?"}
LONGEST_CELL = 1_000_000  # characters of a list that is written as text
MOST_ITEMS = 10_000
# Where a trainer puts the photo. Qwen-VL has the photo's name inside.
PHOTO_TOKEN = re.compile(
    r"<img>(.*?)</img>|<\|vision_start\|>.*?<\|vision_end\|>"
    r"|<\|?(?:__dj__|start_of_)?image(?:[_ -]?(?:\d+|pad|placeholder))?\|?>|\[IMG]",
    re.IGNORECASE,
)
_LIST_START = re.compile(r"""\s*\[\s*(["'{]|]\s*$)""")
_LEADING_TOKEN = re.compile(r"\s*<(?:__dj__)?image>\s*")

Row = Mapping[str, Any]


def plain(name: str) -> str:
    """A column's name, in lower case and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def text_of(cell: Any, origin: str) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, exact_json.Number):
        cell = float(cell.text)
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():  # pandas writes ids beside a gap so
        return str(int(cell))
    if not isinstance(cell, int):
        raise InputError(f"{origin}: expected text, not {str(cell)[:60]!r}.")
    return str(cell)


def items_of(cell: Any, origin: str = "") -> list[Any] | None:
    """Of a list, also one that JSON, Python or NumPy wrote into a cell of text."""
    if isinstance(cell, str) and _LIST_START.match(cell):
        if len(cell) > LONGEST_CELL:
            raise InputError(
                f"{origin}: a cell has {len(cell):,} characters, and the limit is {LONGEST_CELL:,}."
            )
        cell = _parsed(cell)
    if not isinstance(cell, list):
        return None
    if len(cell) > MOST_ITEMS:
        raise InputError(
            f"{origin}: a list has {len(cell):,} items, and the limit is {MOST_ITEMS:,}."
        )
    return cell


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return exact_json.loads(text)
    quoted = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
    if re.fullmatch(rf"\s*\[(?:\s*(?:{quoted}))++\s*]\s*", text):  # NumPy's has no commas
        text = f"[{', '.join(re.findall(quoted, text))}]"
    with (
        suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),  # of a backslash that escapes nothing
    ):
        return ast.literal_eval(text.strip())
    return None


def as_written(items: list[Any], cell: Any) -> Any:
    """`items` in the form of the list in `cell`."""
    if isinstance(cell, list):
        return items
    is_pythons = re.match(r"[\s\[{]*'", cell)
    return repr(items) if is_pythons else exact_json.dumps(items, ensure_ascii=False)


def text_key(item: Any) -> str | None:
    return next((key for key in TEXT_KEYS if key in item), None) if isinstance(item, dict) else None


def caption_of(item: Any, origin: str) -> str:
    text = text_of(item[key] if (key := text_key(item)) else item, origin)
    return text.removeprefix(_token_before(text))


def with_caption(item: Any, text: str) -> Any:
    if key := text_key(item):
        return item | {key: _token_before(item[key]) + text}
    return _token_before(item) + text


def _token_before(cell: Any) -> str:
    token = _LEADING_TOKEN.match(cell) if isinstance(cell, str) else None
    return token[0] if token else ""


def shown(cell: Any) -> str:
    """As text of a bounded length, which differs where the cells differ."""
    if isinstance(cell, bytes):
        return f"{len(cell):,} bytes ({hashlib.sha256(cell).hexdigest()[:12]})"
    text = "" if cell is None else str(cell)
    content = text.encode(errors="backslashreplace")
    if len(text) <= LONGEST_CAPTION:
        return content.decode()
    return f"{content[:LONGEST_CAPTION].decode(errors='ignore')}... {shown(content)}"


def other_than(row: Row, *names: str | None) -> dict[str, str]:
    """The row's other cells that hold something."""
    cells = ((shown(name), shown(cell)) for name, cell in row.items() if name not in names)
    return {name: text for name, text in cells if text}
