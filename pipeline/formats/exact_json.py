"""JSON that is written back as it was read: each number with its digits, and each repeated key."""

import json
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_MARK = uuid.uuid4().hex  # json.dumps takes no ready-made text, so a number travels as a string


@dataclass(frozen=True, repr=False)
class Number:
    """One that a float would round or spell otherwise."""

    text: str

    def __repr__(self) -> str:
        return self.text


class EarlierKey(str):
    """A key that comes again in its object. It equals no other, so a dictionary holds both."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__


def loads(text: str | bytes, is_read: Callable[[str], bool] = lambda key: False) -> Any:
    """A key that `is_read` must have one value, since nobody can say which of two is meant."""

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(plain := dict(pairs)) == len(pairs):
            return plain
        for key, value in pairs:
            holds_rows = isinstance(value, list) and any(isinstance(v, dict) for v in value)
            if value != plain[key] and (holds_rows or is_read(key)):
                both = " and ".join(repr(own)[:60] for own in (value, plain[key]))
                raise ValueError(f"an object has the key {key!r} twice, with {both}")
        last = {key: at for at, (key, _) in enumerate(pairs)}
        return {k if last[k] == at else EarlierKey(k): v for at, (k, v) in enumerate(pairs)}

    return json.loads(text, object_pairs_hook=as_object, parse_float=_number)


def _number(text: str) -> float | Number:
    return value if repr(value := float(text)) == text else Number(text)


def dumps(content: Any, **style: Any) -> str:
    text = json.dumps(content, default=lambda number: f"{_MARK}{number.text}", **style)
    return re.sub(f'"{_MARK}([^"]*)"', r"\1", text) if _MARK in text else text


def style_of(written: bytes) -> dict[str, Any]:
    """The options with which `dumps` writes alike."""
    indent = re.match(rb"[^\n]{0,9}\n([ \t]*)", written)
    colon = re.search(rb'":( ?)', written)
    gap = " " if not colon or colon[1] else ""
    return {
        "indent": indent[1].decode() if indent else None,
        "separators": ("," if indent else f",{gap}", f":{gap}"),
        "ensure_ascii": written.isascii(),
    }
