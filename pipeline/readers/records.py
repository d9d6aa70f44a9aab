"""What every reader returns, and the columns of those that read tables."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError

# In lower case, without spaces or punctuation. Of several photo columns, the first here wins.
IMAGE_NAMES = ["filename", "image", "imagepath", "imagefile", "imagename", "imagefilename"]
IMAGE_NAMES += ["filepath", "file", "path", "photo", "picture", "img", "imgpath", "imageid"]
CAPTION_NAMES = ["text", "comment", "description", "sentence", "sentences", "title", "alt"]
CAPTION_NAMES += ["alttext", "prompt", "raw"]
_CAPTION = re.compile(r"captions?\d*")


class Record(NamedTuple):
    image: str  # as written
    caption: str
    origin: str  # for messages
    split: str = ""  # as written
    group: str = ""


@dataclass(frozen=True)
class Columns:
    """The names that the user gave. The others are recognised."""

    image: str | None = None
    caption: str | None = None
    group: str | None = None

    def image_among(self, names: Sequence[str]) -> list[str]:
        wanted = [self.image] if self.image else IMAGE_NAMES
        return next((found for name in wanted if (found := _named(name, names))), [])

    def captions_among(self, names: Sequence[str]) -> list[str]:
        if self.caption:
            return _named(self.caption, names)
        numbered = [name for name in names if _CAPTION.fullmatch(_plain(name))]
        return numbered or [name for name in names if _plain(name) in CAPTION_NAMES]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _named(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _plain(name) == _plain(wanted)]


def table_records(
    path: Path, names: Sequence[str], rows: Iterable[tuple[str, Mapping[str, Any]]], given: Columns
) -> Iterator[Record]:
    """`rows` have their origins. A row may have a list of captions, or caption1, caption2, ..."""

    def one(found: list[str], role: str) -> str:
        if len(found) != 1:
            problem = (
                f"several {role} columns ({', '.join(found)})" if found else f"no {role} column"
            )
            asked = f" named {getattr(given, role)!r}" if getattr(given, role) else ""
            raise InputError(
                f"{path} has {problem}{asked}. Its columns: {', '.join(names)}. "
                f"Name one with --{role}-column ({role}_column in params.yaml)."
            )
        return found[0]

    image, captions = one(given.image_among(names), "image"), given.captions_among(names)
    numbered = {_plain(name) for name in captions if _CAPTION.fullmatch(_plain(name))}
    if not captions or len(numbered) < len(captions):
        captions = [one(captions, "caption")]
    group = one(_named(given.group, names), "group") if given.group else None
    split = next(iter(_named("split", names)), None)

    for origin, row in rows:
        photo = row.get(image)
        photo = photo.get("path") if isinstance(photo, dict) else photo  # Hugging Face's Parquet
        cells = [row.get(name) for name in captions]
        texts = [_text(t, origin) for c in cells for t in (c if isinstance(c, list) else [c])]
        if len(captions) > 1:
            texts = [text for text in texts if text]
        name = _text(photo, origin)
        if name or any(texts):
            labels = [_text(row.get(key), origin) if key else "" for key in (split, group)]
            yield from (Record(name, text, origin, *labels) for text in texts or [""])


def _text(cell: Any, origin: str) -> str:
    if cell is None:
        return ""
    if not isinstance(cell, str | int):
        raise InputError(f"{origin}: expected text, not {str(cell)[:60]!r}.")
    return str(cell).strip()
