"""What the formats with rows share: which column is which, and the captions that a cell holds."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .records import Hints, Record, RevisionQueue

# In lower case, without spaces or punctuation. Of several photo columns, the first here wins.
IMAGE_NAMES = ["filename", "image", "imagepath", "imagefile", "imagename", "imagefilename"]
IMAGE_NAMES += ["filepath", "file", "path", "photo", "picture", "img", "imgpath", "imageid"]
CAPTION_NAMES = ["text", "comment", "description", "sentence", "sentences", "title", "alt"]
CAPTION_NAMES += ["alttext", "prompt", "raw"]
LAST_CAPTION_NAMES = ["captionstr", "conversations"]  # TextCaps' and LLaVA's, if there is no other
TEXT_KEYS = ["caption", "text", "raw", "value", "content"]  # of a caption that is an object
ANSWERING = ("gpt", "assistant")  # in a conversation, whose other turns are no captions
FLAGS = ["is_rejected", "is_precanned"]  # VizWiz's
NO_CAPTION_CELL = "caption: is missing"
_CAPTION = re.compile(r"captions?\d*")

Row = Mapping[str, Any]


def image_columns(names: Sequence[str], hints: Hints) -> list[str]:
    wanted = [hints.image_column] if hints.image_column else IMAGE_NAMES
    return next((found for name in wanted if (found := _named(name, names))), [])


def caption_columns(names: Sequence[str], hints: Hints) -> list[str]:
    if hints.caption_column:
        return _named(hints.caption_column, names)
    return (
        [name for name in names if _CAPTION.fullmatch(_plain(name))]
        or [name for name in names if _plain(name) in CAPTION_NAMES]
        or [name for name in names if _plain(name) in LAST_CAPTION_NAMES]
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _named(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if _plain(name) == _plain(wanted)]


class Columns:
    """A row may have one caption, a list of them, or caption1, caption2 and so on."""

    def __init__(self, path: Path, names: Sequence[str], hints: Hints) -> None:
        def one(found: list[str], role: str) -> str:
            if len(found) != 1:
                several = f"several {role} columns ({', '.join(found)})"
                given = getattr(hints, f"{role}_column")
                asked = f" named {given!r}" if given else ""
                raise InputError(
                    f"{path} has {several if found else f'no {role} column'}{asked}. "
                    f"Its columns: {', '.join(names[:50])}. "
                    f"Name one with --{role}-column ({role}_column in params.yaml)."
                )
            return found[0]

        self.image = one(image_columns(names, hints), "image")
        self.captions = caption_columns(names, hints)
        numbered = {_plain(name) for name in self.captions if _CAPTION.fullmatch(_plain(name))}
        if not self.captions or len(numbered) < len(self.captions):
            self.captions = [one(self.captions, "caption")]
        group = one(_named(hints.group_column, names), "group") if hints.group_column else None
        split, number = (next(iter(_named(name, names)), None) for name in ("split", "imageid"))
        self._labels = [split, group, number]
        self.used = [*filter(None, [self.image, *self.captions, *self._labels]), *FLAGS]

    def records(self, row: Row, origin: str) -> list[Record]:
        photo = row.get(self.image)
        name = text_of(photo.get("path") if isinstance(photo, dict) else photo, origin)
        texts = [text for key in self.captions for text in self._texts(row.get(key), origin)]
        if not (name or any(texts)):
            return []
        split, group, number = (text_of(row.get(k), origin) if k else "" for k in self._labels)
        flag = flag_of(row) if any(key in row for key in self.captions) else NO_CAPTION_CELL
        return [Record(name, text, origin, split, group, number, flag) for text in texts or [""]]

    def revised(self, row: Row, queue: RevisionQueue) -> list[dict[str, Any]]:
        """For each row that takes this one's place, the cells that differ from it."""
        revisions = [next(queue) for _ in self.records(row, "")]
        if all(revision is None for revision in revisions):
            return [{}]
        counts = {key: len(self._texts(row.get(key), "")) for key in self.captions}
        if not any(counts.values()):  # the row stood for one empty caption
            key = self.captions[0]
            is_list = _items(cell := row.get(key)) is not None
            return [{key: _as_written([t], cell) if is_list else t} for t in revisions[0] or ()]
        if not any(revision is None or revision for revision in revisions):
            return []
        changed: dict[str, Any] = {}
        further: list[dict[str, Any]] = []
        for key, number in counts.items():
            own, revisions = revisions[:number], revisions[number:]
            if all(revision is None for revision in own):
                continue
            if (items := _items(cell := row.get(key))) is not None:
                changed[key] = _as_written(_revised_items(items, own), cell)
            else:
                first, *others = own[0] or [""]
                changed[key] = _with_text(cell, first)
                blank = dict.fromkeys(self.captions, "")
                further += [blank | {key: _with_text(cell, text)} for text in others]
        return [changed, *further]

    def _texts(self, cell: Any, origin: str) -> list[str]:
        items = _items(cell)
        found = [cell] if items is None else [item for item in items if _is_caption(item)]
        texts = [_caption_of(item, origin) for item in found]
        return [] if items is None and len(self.captions) > 1 and not texts[0] else texts


def flag_of(row: Row) -> str:
    return next((key for key in FLAGS if str(row.get(key)).lower() in ("true", "1")), "")


def text_of(cell: Any, origin: str) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float) and cell.is_integer():  # pandas writes ids beside a gap so
        return str(int(cell))
    if not isinstance(cell, str | int):
        raise InputError(f"{origin}: expected text, not {str(cell)[:60]!r}.")
    return str(cell).strip()


def _items(cell: Any) -> list[Any] | None:
    """Of a list, also one that JSON, Python or NumPy wrote into a cell of text."""
    if isinstance(cell, list):
        return cell
    if not isinstance(cell, str) or not re.match(r"""\s*\[\s*(["'{]|]\s*$)""", cell):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    quoted = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
    if re.fullmatch(rf"\s*\[(?:\s*(?:{quoted}))+\s*]\s*", cell):  # NumPy's has no commas
        cell = f"[{', '.join(re.findall(quoted, cell))}]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
            items = ast.literal_eval(cell.strip())
        return items if isinstance(items, list) else None
    return None


def _as_written(items: list[Any], cell: Any) -> Any:
    if isinstance(cell, list):
        return items
    return repr(items) if re.match(r"[\s\[{]*'", cell) else json.dumps(items, ensure_ascii=False)


def _is_caption(item: Any) -> bool:
    speaker = item.get("from") or item.get("role") if isinstance(item, dict) else None
    return speaker is None or speaker in ANSWERING


def _text_key(item: Any) -> str | None:
    return next((key for key in TEXT_KEYS if key in item), None) if isinstance(item, dict) else None


def _caption_of(item: Any, origin: str) -> str:
    key = _text_key(item)
    return text_of(item[key] if key else item, origin)


def _with_text(item: Any, text: str) -> Any:
    key = _text_key(item)
    return item | {key: text} if key else text


def _revised_items(items: list[Any], revisions: Sequence[Sequence[str] | None]) -> list[Any]:
    """An answer in a conversation comes and goes with its question."""
    queue, revised, question = iter(revisions), [], list[Any]()
    for item in items:
        if not _is_caption(item):
            question.append(item)
            continue
        revision = next(queue)
        answers = [item] if revision is None else [_with_text(item, text) for text in revision]
        revised += [turn for answer in answers for turn in (*question, answer)]
        question = []
    return revised + question
