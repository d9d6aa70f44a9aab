"""A chat record, whose turns lie in one column (`messages`) or in several (`prompt`, `completion`).

A turn is an object with a speaker, or the bare cell of a question or an answer. What it says is
text, or a list of typed parts.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from .cells import PHOTO_TOKEN, Row, as_written, items_of, text_key
from .questions import asks_for_a_description
from .records import Revision

# Columns' names, in lower case and without punctuation.
TURNS_NAMES = ["conversations", "messages", "conversation"]
QUESTION_NAMES = ["system", "prompt", "query", "question", "instruction", "input"]
ANSWER_NAMES = ["completion", "response", "answer", "output", "chosen"]

ASKING, ANSWERING, SYSTEM = "user", "assistant", "system"
_ROLES = {"gpt": ANSWERING, "model": ANSWERING, "bot": ANSWERING, "chatgpt": ANSWERING}
_ROLES |= {"human": ASKING, "developer": SYSTEM}
_PHOTO_KEYS = ["image", "image_url", "url", "path"]  # of a typed part
_TOKEN_WITH_ITS_LABEL = re.compile(rf"(?:Picture \d+: *)?(?:{PHOTO_TOKEN.pattern})", re.IGNORECASE)
_PERSONA = re.compile(r"(?i)\byou(?: are|'re) an? [^.!\n]*(?:[.!]|$)")


class Turn(NamedTuple):
    column: str
    role: str
    written: Any

    @property
    def content(self) -> Any:
        return self.written[key] if (key := text_key(self.written)) else self.written

    def saying(self, content: Any) -> "Turn":
        key = text_key(self.written)
        return self._replace(written=self.written | {key: content} if key else content)

    def parts(self) -> list[Any]:
        return self.content if isinstance(self.content, list) else [self.content]

    def text(self) -> str:
        """Without the photo's token."""
        texts = (part.get("text") if isinstance(part, dict) else part for part in self.parts())
        said = "\n".join(str(text) for text in texts if text is not None)
        return _TOKEN_WITH_ITS_LABEL.sub("", said).strip()

    def photo_marks(self) -> list[Any]:
        """The tokens and the typed parts that stand for a photo."""
        marks: list[Any] = []
        for part in self.parts():
            text = part.get("text") if isinstance(part, dict) else part
            if isinstance(text, str) and text:
                marks += [token[0] for token in _TOKEN_WITH_ITS_LABEL.finditer(text)]
            elif isinstance(part, dict) and (
                "image" in str(part.get("type")) or part.get("image") is not None
            ):
                marks.append(part)
        return marks

    def with_text(self, text: str) -> "Turn":
        if not isinstance(self.content, list):
            return self.saying(text)
        worded = [p for p in self.content if isinstance(p, dict) and p.get("text") is not None]
        first = worded[0] if worded else {"type": "text"}
        others = [part for part in self.content if isinstance(part, dict) and part not in worded]
        return self.saying([*others, first | {"text": text}])

    def with_photos(self, marks: Sequence[Any]) -> "Turn":
        """In front of what it says."""
        tokens = "".join(f"{mark}\n" for mark in marks if isinstance(mark, str))
        parts = [mark for mark in marks if not isinstance(mark, str)]
        if not marks:
            return self
        if isinstance(self.content, list):
            worded = [{"type": "text", "text": tokens}] if tokens else []
            return self.saying([*parts, *worded, *self.content])
        text = tokens + str(self.content or "")
        return self.saying([*parts, {"type": "text", "text": text}] if parts else text)


class Exchange(NamedTuple):
    asked: list[Turn]  # all turns since the last answer
    answer: Turn
    question: str
    is_caption: bool


def holds_turns(cell: Any, origin: str) -> bool:
    return any(_role_of(item) in (ASKING, ANSWERING) for item in items_of(cell, origin) or ())


def _role_of(item: Any) -> str:
    speaker = (item.get("from") or item.get("role")) if isinstance(item, dict) else None
    return _ROLES.get(role := str(speaker or "").strip(" <|>").lower(), role)


class Chat:
    def __init__(self, row: Row, questions: Sequence[str], answers: str, origin: str) -> None:
        """`answers` is the column of the answer, or of the whole conversation."""
        self._row = row
        own = self._turns(answers, ANSWERING, origin)
        is_whole = any(turn.role == ASKING for turn in own)
        self.columns = [*(() if is_whole else filter(row.get, questions)), answers]
        self.turns = [
            turn
            for column in self.columns[:-1]
            for turn in self._turns(column, SYSTEM if column.lower() == SYSTEM else ASKING, origin)
        ] + own
        self.system = "\n".join(turn.text() for turn in self.turns if turn.role == SYSTEM)
        self.exchanges: list[Exchange] = []
        self._unanswered: list[Turn] = []
        for turn in self.turns:
            if turn.role == ANSWERING:
                self.exchanges.append(self._exchange(self._unanswered, turn))
                self._unanswered = []
            else:
                self._unanswered.append(turn)

    def _turns(self, column: str, role: str, origin: str) -> list[Turn]:
        if holds_turns(cell := self._row.get(column), origin):
            return [Turn(column, _role_of(item), item) for item in items_of(cell) or ()]
        return [Turn(column, role, cell)]

    def _exchange(self, asked: list[Turn], answer: Turn) -> Exchange:
        question = "\n".join(filter(None, (t.text() for t in asked if t.role != SYSTEM)))
        task = question or _PERSONA.sub("", self.system).strip()
        has_tools = any(turn.role not in (ASKING, SYSTEM) for turn in asked) or (
            isinstance(answer.written, dict) and answer.written.get("tool_calls")
        )
        # Taking out such an answer would break the record, or take other answers with it.
        is_bound = (
            has_tools
            or self._row.get("history")
            or answer.photo_marks()
            or answer.column != self.columns[-1]
            or (self.exchanges and (not asked or self.columns[1:]))
        )
        is_caption = not is_bound and (not task or asks_for_a_description(task))
        return Exchange(asked, answer, question, is_caption)

    def photos(self) -> list[Any]:
        """Those that the turns name themselves."""
        named = []
        for mark in (mark for turn in self.turns for mark in turn.photo_marks()):
            if isinstance(mark, str):
                named += [token[1] for token in PHOTO_TOKEN.finditer(mark) if token[1]]
            else:
                named += [mark[key] for key in _PHOTO_KEYS if mark.get(key)][:1]
        return named

    def revised(self, revisions: Sequence[Revision]) -> list[dict[str, Any]]:
        """The changed cells of each record that takes this one's place.

        An answer goes with its question, but the photo and the system's turn stay. A further
        caption gets a record of its own, since a trainer takes each photo once in a record.
        """
        if not self.exchanges:
            return [] if revisions[0] is not None and not revisions[0] else [{}]
        kept, carried, further = list[Turn](), list[Turn](), []
        for (asked, answer, *_), revision in zip(self.exchanges, revisions, strict=True):
            if revision is not None and not revision:
                carried += asked
                continue
            kept += [*_inheriting(asked, carried), answer]
            carried = []
            if revision:
                kept[-1] = answer.with_text(revision[0])
                before = self.turns[: next(n for n, t in enumerate(self.turns) if t is answer)]
                alone = _inheriting(asked, before[: len(before) - len(asked)])
                further += [[*alone, answer.with_text(text)] for text in revision[1:]]
        if not kept:
            return []
        if marks := [mark for turn in carried for mark in turn.photo_marks()]:
            at = next((n for n, turn in enumerate(kept) if turn.role == ASKING), 0)
            kept[at] = kept[at].with_photos(marks)
        return [self._cells(turns) for turns in (kept + self._unanswered, *further)]

    def _cells(self, turns: Sequence[Turn]) -> dict[str, Any]:
        cells = {}
        for column, own in groupby(turns, lambda turn: turn.column):
            items, cell = [turn.written for turn in own], self._row.get(column)
            if not holds_turns(cell, ""):
                cells[column] = items[0]
            elif items != items_of(cell):
                cells[column] = as_written(items, cell)
        return {column: cell for column, cell in cells.items() if cell != self._row.get(column)}


def _inheriting(asked: list[Turn], gone: list[Turn]) -> list[Turn]:
    """A question with the system's turn and the photo of the turns that went before it."""
    first = next((n for n, turn in enumerate(asked) if turn.role == ASKING), None)
    if first is None:
        return gone + asked
    marks = [mark for turn in gone if turn.role != SYSTEM for mark in turn.photo_marks()]
    system = [turn for turn in gone if turn.role == SYSTEM]
    return [*system, *asked[:first], asked[first].with_photos(marks), *asked[first + 1 :]]
