"""What the formats with rows share: which column is which, and the records that a row holds."""

import re
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..pairs.shard_files import BASE64_START
from .cells import (
    Row,
    as_written,
    caption_of,
    items_of,
    other_than,
    plain,
    shown,
    text_key,
    text_of,
    with_caption,
)
from .chat import ANSWER_NAMES, QUESTION_NAMES, TURNS_NAMES, Chat, holds_turns
from .labels import label_cells, label_columns
from .records import (
    ANSWER,
    LARGEST_FILE,
    SEVERAL_PHOTOS,
    TEXT_ONLY,
    Document,
    Hints,
    OtherCells,
    Record,
    Revision,
    RevisionQueue,
    Revisions,
    check_record,
)

# In lower case, without spaces or punctuation. Of several photo columns, the first here wins.
IMAGE_NAMES = ["filename", "image", "imagepath", "imagefile", "imagename", "imagefilename"]
IMAGE_NAMES += ["filepath", "file", "path", "photo", "picture", "img", "imgpath", "imageid"]
IMAGE_NAMES += ["images", "questionid"]  # the last is of LLaVA's answers
CAPTION_NAMES = ["text", "comment", "description", "sentence", "sentences", "title", "alt"]
CAPTION_NAMES += ["alttext", "prompt", "raw"]
FLAGS = ["is_rejected", "is_precanned"]  # VizWiz's
NO_CAPTION_CELL = "caption: is missing"
INLINE = "data:"  # the name of a picture that the row holds as base64
MOST_VIEWS = 10
_COMPARING = re.compile("prompt|instruction|edit|change|diff")
_CAPTION = re.compile(r"captions?\d*")

Chosen = Iterable[tuple[int, Row]]  # rows by number, each with the cells that differ


def image_columns(names: Sequence[str], hints: Hints) -> list[str]:
    hints = hints.choose(hints, names)
    wanted = [hints.image_column] if hints.image_column else IMAGE_NAMES
    return next((found for name in wanted if (found := named(name, names))), [])


def caption_columns(names: Sequence[str], hints: Hints) -> list[str]:
    hints = hints.choose(hints, names)
    if hints.caption_column:
        return named(hints.caption_column, names)
    usual, chat = _among(names, CAPTION_NAMES), _among(names, TURNS_NAMES + ANSWER_NAMES)[:1]
    if _among(names, ["prompt"]):  # which is a question, where something answers it
        llavas = _among(names, ["text"]) if _among(names, ["questionid"]) else []
        usual = chat or llavas or usual
    numbered = [name for name in names if _CAPTION.fullmatch(plain(name))]
    return numbered or usual or _among(names, ["captionstr"]) or chat or _among(names, ["report"])


def named(wanted: str, names: Sequence[str]) -> list[str]:
    exact = [name for name in names if name == wanted]
    return exact or [name for name in names if plain(name) == plain(wanted)]


def _among(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    found = (name for name in names if plain(name) in wanted)
    return sorted(found, key=lambda name: wanted.index(plain(name)))


class Columns:
    """A row may have one caption, a list of them, caption1, caption2 and so on, or a chat.

    Its captions are of each of a few photos, such as the views of an X-ray. A shard has one
    picture for each row, and a chat or an instruction may be about how the photos differ.
    """

    def __init__(
        self, path: Path, names: Sequence[str], hints: Hints, in_a_shard: bool = False
    ) -> None:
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

        hints, self.longest = hints.choose(hints, names), hints.longest
        self.captions, images = caption_columns(names, hints), image_columns(names, hints)
        # One file may mix captions and chats of several kinds, and `image` with `images`.
        chats = _among(self.captions if hints.caption_column else names, TURNS_NAMES + ANSWER_NAMES)
        self._chats, self._questions = chats, _among(names, QUESTION_NAMES)
        is_chat = bool(self.captions) and self.captions[0] in chats
        self.image = one(images, "image") if images or hints.image_column or not is_chat else ""
        self._images = [self.image, *([] if hints.image_column else _among(names, ["images"]))]
        numbered = {plain(name) for name in self.captions if _CAPTION.fullmatch(plain(name))}
        if not self.captions or len(numbered) < len(self.captions):
            self.captions = [one(self.captions, "caption")]
        self.names = [*filter(None, [self.image, *self.captions])]
        self._labels = label_columns((name for name in names if name not in self.captions), hints)
        self._id = next(iter(named("imageid", names)), "")
        is_comparing = in_a_shard or _COMPARING.search(plain(self.captions[0]))
        self._most_views = 1 if is_comparing else MOST_VIEWS
        of_chats = [*chats, *self._questions, "history"] if chats else []
        self.used = {*self.names, *self._images, *self._labels, self._id, *of_chats, *FLAGS} - {""}

    def records(self, row: Row, origin: str) -> list[Record]:
        photos = self._photos(row, chat := self._chat(row, origin), origin)
        if chat:
            said = [(e.answer.text(), "" if e.is_caption else ANSWER) for e in chat.exchanges]
            said = said or [("", ANSWER)]
        else:
            said = [(text, "") for key in self.captions for text in self._texts(row, key, origin)]
        if not (photos or chat or any(text for text, _ in said)):
            return []
        views = self._views(photos, chat)
        kind = SEVERAL_PHOTOS if photos[len(views) :] else TEXT_ONLY if chat and not photos else ""
        labels = label_cells(row, self._labels) if self._labels else ""
        flag = flag_of(row) if chat or any(key in row for key in self.captions) else NO_CAPTION_CELL
        number, group = text_of(row.get(self._id), origin), views[0] if views[1:] else ""
        return [
            Record(name, text[:self.longest] if kind or own else text, origin, "", group, number,
                   flag, kind or own, group and f"{origin}, text {at}", labels)
            for name in views
            for at, (text, own) in enumerate(said or [("", "")])
        ]  # fmt: skip

    def revised(self, row: Row, queue: RevisionQueue) -> list[dict[str, Any]]:
        """For each row that takes this one's place, the cells that differ from it."""
        by_text = defaultdict(list)
        for at, record in enumerate(self.records(row, "")):
            by_text[record.whole or at].append(next(queue))
        # A text of several views takes the first edit, and goes only if it goes for all.
        revisions = [
            next(filter(None, own), None if None in own else ()) for own in by_text.values()
        ]
        if all(revision is None for revision in revisions):
            return [{}]
        if chat := self._chat(row, ""):
            return chat.revised(revisions)
        counts = {key: len(self._texts(row, key, "")) for key in self.captions}
        if not any(counts.values()):  # the row stood for one empty caption
            key = self.captions[0]
            is_list = items_of(cell := row.get(key)) is not None
            return [{key: as_written([t], cell) if is_list else t} for t in revisions[0] or ()]
        if not any(revision is None or revision for revision in revisions):
            return []
        changed: dict[str, Any] = {}
        further: list[dict[str, Any]] = []
        for key, number in counts.items():
            own, revisions = revisions[:number], revisions[number:]
            if all(revision is None for revision in own):
                continue
            if (items := items_of(cell := row.get(key))) is not None:
                changed[key] = as_written(_revised_items(items, own), cell)
            else:
                first, *others = own[0] or [""]
                changed[key] = with_caption(cell, first)
                blank = dict.fromkeys(self.captions, "")
                further += [blank | {key: with_caption(cell, text)} for text in others]
        return [changed, *further]

    def other_cells(self, row: Row, position: int) -> dict[str, str]:
        """Of the row's record at this position."""
        photos = self._photos(row, chat := self._chat(row, ""), "")
        cells = other_than(row, *self._images, *self.captions, *(chat.columns if chat else ()))
        if chat and chat.exchanges:
            cells |= other_than({"system": chat.system, "question": chat.exchanges[position][2]})
        elif not chat:
            lists = (items_of(cell := row.get(key)) or [cell] for key in self.captions)
            items = [item for own in lists for item in own if item or not self.captions[1:]]
            if items and isinstance(item := items[position % len(items)], dict):
                cells |= other_than(item, text_key(item), "sentid", "tokens")
        return cells | ({"photos": shown(photos)} if photos[1:] else {})

    def is_chat(self, row: Row) -> bool:
        return self._chat(row, "") is not None

    def _views(self, photos: list[str], chat: Chat | None) -> list[str]:
        """The photos that get a record for each text."""
        are_views = not chat and 1 < len(photos) <= self._most_views
        return photos if are_views else photos[:1] or [""]

    def _chat(self, row: Row, origin: str) -> Chat | None:
        filled = [key for key in self.captions if row.get(key) not in (None, "", [])]
        if filled and filled[0] not in self._chats and not holds_turns(row[filled[0]], origin):
            return None
        filled += [key for key in self._chats if row.get(key) not in (None, "", [])]
        if not filled and not (self.captions[0] in self._chats and any(row.values())):
            return None
        chat = Chat(row, self._questions, key := (filled or self.captions)[0], origin)
        is_bare_list = not chat.turns[1:] and items_of(row.get(key)) and key in self.captions
        return None if is_bare_list and not holds_turns(row[key], origin) else chat

    def _photos(self, row: Row, chat: Chat | None, origin: str) -> list[str]:
        cell = next((row[key] for key in self._images if row.get(key) not in (None, "", [])), None)
        photos = [cell] if (items := items_of(cell, origin)) is None else items
        names = [name for photo in photos if (name := _name_of(photo, origin))]
        return names or ([_name_of(photo, origin) for photo in chat.photos()] if chat else [])

    def _texts(self, row: Row, key: str, origin: str) -> list[str]:
        items = items_of(cell := row.get(key), origin)
        texts = [caption_of(item, origin) for item in ([cell] if items is None else items)]
        return [] if items is None and len(self.captions) > 1 and not texts[0] else texts


def _name_of(photo: Any, origin: str) -> str:
    if isinstance(photo, dict):
        photo = photo.get("path") or photo.get("url") or (INLINE if photo.get("bytes") else None)
    name = text_of(photo, origin).removeprefix("file://")
    return INLINE if BASE64_START.match(name[:200].encode(errors="replace")) else name


def flag_of(row: Row) -> str:
    return next((key for key in FLAGS if str(row.get(key)).lower() in ("true", "1")), "")


def _revised_items(items: list[Any], revisions: Sequence[Revision]) -> list[Any]:
    return [
        new
        for item, texts in zip(items, revisions, strict=True)
        for new in ([item] if texts is None else [with_caption(item, text) for text in texts])
    ]


def chosen_rows(
    starts: Sequence[int], wanted: Iterable[int], revisions: Revisions
) -> Iterator[tuple[int, RevisionQueue | None]]:
    """The number of each wanted record's row, with that row's revisions if it has any.

    `starts` has the position of each row's first record.
    """
    revised = {bisect(starts, at) - 1 for at in revisions}
    for at in wanted:
        number = bisect(starts, at) - 1
        yield number, map(revisions.get, count(starts[number])) if number in revised else None


def read_table_rows(
    columns_of: Callable[[Row], Columns],
    rows: Iterable[tuple[str, Row]],
    fetch: Callable[[list[int]], Iterable[Row]],
) -> tuple[list[Record], OtherCells, Sequence[int]]:
    """`rows` has each row's origin. `fetch` gives the whole rows of some rising numbers.

    The last result has the position of each row's first record.
    """
    records, starts, length = list[Record](), array("q"), 0
    for origin, row in rows:
        starts.append(len(records))
        for record in (columns := columns_of(row)).records(row, origin):
            check_record(record, columns.longest)  # at once: a small file may repeat a huge cell
            records.append(record)
            if (length := length + len(record.caption)) > LARGEST_FILE:
                raise InputError(f"{origin}: the captions pass the limit of 1 GiB. Split the file.")

    def other_cells(wanted: Collection[int]) -> dict[int, dict[str, str]]:
        by_number = defaultdict(list)
        for at in sorted(wanted):
            by_number[bisect(starts, at) - 1].append(at)
        return {
            at: columns_of(row).other_cells(row, at - starts[number])
            for number, row in zip(by_number, fetch([*by_number]), strict=True)
            for at in by_number[number]
        }

    return records, other_cells, starts


def table_document(
    path: Path,
    origins: Iterable[str],
    row_at: Callable[[int], Row],
    columns_of: Callable[[Row], Columns],
    write_rows: Callable[[Path, Chosen], None],
) -> Document:
    """Of a file whose rows can be had in any order. Each is asked for anew, to save memory."""
    rows = ((origin, row_at(number)) for number, origin in enumerate(origins))
    records, cells, starts = read_table_rows(columns_of, rows, partial(map, row_at))

    def revised(queues: Iterable[tuple[int, RevisionQueue | None]]) -> Chosen:
        for number, queue in queues:
            changes = columns_of(row := row_at(number)).revised(row, queue) if queue else [{}]
            yield from ((number, own) for own in changes)

    def write(output: Path, queue: RevisionQueue) -> None:
        write_rows(output, revised((number, queue) for number in range(len(starts))))

    def arrange(output: Path, wanted: Sequence[int], revisions: Revisions) -> None:
        write_rows(output, revised(chosen_rows(starts, wanted, revisions)))

    return Document(records, [path], write, other_cells=cells, arrange=arrange)
