"""A JSON or JSON Lines file's content, parsed so that it can be written back alike."""

import io
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, StringConstraints, TypeAdapter, ValidationError

from ..core.errors import InputError, bullet_list
from .cells import TEXT_KEYS, Row, text_of
from .exact_json import Number, dumps, loads, style_of
from .records import BYTE_ORDER_MARK, Hints, content_of, kind_of, save
from .tables import caption_columns, image_columns

Content = TypeVar("Content")
Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
# A number becomes text, and null or NaN becomes empty.
Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True),
    BeforeValidator(lambda v: text_of(v, "") if v is None or type(v) is int or v != v else v),
]
# Tools write the same id as 42, "42" or 42.0.
Id = Annotated[
    Filled,
    BeforeValidator(lambda v: text_of(v, "") if type(v) in (int, float) and v % 1 == 0 else v),
    BeforeValidator(lambda v: float(v.text) if isinstance(v, Number) else v),
]
_CAUSES = {"missing": "is missing", "string_too_short": "is empty"}


class JsonFile(NamedTuple):
    path: Path
    content: Any
    written: bytes

    def write_like(self, output: Path, content: Any) -> None:
        if content == self.content:
            save(output, [self.written])
            return
        text = dumps(content, **style_of(self.written)) + "\n" * self.written.endswith(b"\n")
        mark = BYTE_ORDER_MARK * self.written.startswith(BYTE_ORDER_MARK.encode())
        save(output, [mark, text.replace("\n", "\r\n") if b"\r\n" in self.written else text])

    def validated(self, kind: type[Content], layout: str) -> Content:
        try:
            return TypeAdapter(kind).validate_python(self.content)
        except ValidationError as error:
            problems = []
            for problem in error.errors(include_input=False, include_url=False):
                steps = (f"[{s}]" if isinstance(s, int) else f".{s}" for s in problem["loc"])
                place = "".join(steps).removeprefix(".") or "the top level"
                problems.append(f"{place}: {_CAUSES.get(problem['type'], problem['msg'])}")
            raise InputError(f"{self.path} is not in {layout}:{bullet_list(problems)}") from error


def load_json(path: Path, hints: Hints | None = None) -> JsonFile:
    written = content_of(path)
    try:
        return JsonFile(path, loads(written, partial(_is_read, hints or Hints())), written)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def _is_read(hints: Hints, key: str) -> bool:
    return key in TEXT_KEYS or bool(image_columns([key], hints) or caption_columns([key], hints))


def is_json_lines(path: Path) -> bool:
    """Whatever its name says: a whole object on the first line, and more after it."""
    with io.BytesIO(content_of(path)) as file:
        first, second = (next((line for line in file if line.strip()), b"") for _ in range(2))
    first = first.strip(b"\xef\xbb\xbf \t\r\n")
    is_named_so = kind_of(path) != ".json" and not first.startswith(b"[") and first != b"{"
    return is_named_so or (bool(second) and first.startswith(b"{") and first.endswith(b"}"))


def parse_line(line: str | bytes, origin: str, hints: Hints) -> Any:
    try:
        return loads(line, partial(_is_read, hints))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} is not valid JSON: {getattr(error, 'msg', error)}.") from error


def revised_line(line: str, row: Row, changes: Row) -> str:
    text = dumps({**row, **changes}, **style_of(line.strip().encode()))
    return text + line[len(line.rstrip("\r\n")) :]
