"""Which files of a tar make one sample, and the row that such a sample is read as.

As in WebDataset, they share a name up to a dot: `7.jpg`, `7.mask.png` and `7.txt`. Unlike there,
they need not be neighbours, and a name may have dots of its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..pairs.photos import suffix_of
from ..pairs.tar_files import Archive, Member
from . import exact_json
from .cells import Row, shown
from .photo_names import ANY_PHOTO_SUFFIXES
from .records import Hints
from .sidecars import SIDECAR_SUFFIXES
from .tables import Columns, caption_columns

NAME, TEXT = "photo in the tar", "caption"  # keys of a sample as a row
LARGEST_TEXT = 2**24
_NO_CAPTION = re.compile(r"(?i)(?:.*/)?(?:readme|licen[cs]e|notice|copying|credits|classes)")


class TarSample:
    def __init__(
        self, key: str, members: dict[str, Member], tar: Archive, shard: Path, hints: Hints
    ) -> None:
        """`members` is by ending, in lower case."""
        self.key, self.members, self._tar = key, members, tar
        self.fault = ""  # why its caption cannot be read
        pictures = sorted((e for e in members if _is_picture(e, hints)), key=len)
        if (named := f".{hints.image_column}".lower()) in pictures:
            pictures = [named]
        elif pictures and pictures[0].count(".") == 1:  # 7.jpg, beside which 7.mask.png is no photo
            pictures = pictures[:1]
        self.picture = members[pictures[0]] if pictures else None
        self.about = _json_in(tar, members[".json"]) if ".json" in members else {}
        endings = (before + e for e in _text_endings(hints) for before in ("", *pictures[:1]))
        self.text_ending = next((ending for ending in endings if ending in members), None)

        names = [members[ending].name for ending in pictures] or [key]
        self.row: dict[str, Any] = self.about | {NAME: names}
        if self.text_ending and (text := self._text(members[self.text_ending])) is not None:
            self.row[TEXT], hints = text, replace(hints, caption_column=TEXT)
        elif ".json" in members and (text := self._text(members[".json"])) and self.picture:
            try:
                exact_json.loads(text, lambda name: bool(caption_columns([name], hints)))
            except (ValueError, RecursionError) as error:
                self.fault = f"{members['.json'].path} is not valid JSON: {error}"
        self.columns = _columns(shard, tuple(dict.fromkeys(map(str, self.row))), hints)
        has_text = any(name in self.row for name in self.columns.captions)
        self.is_pair = bool(self.picture) or (has_text and not _NO_CAPTION.fullmatch(key))
        if not pictures and self.columns.is_chat(self.row):
            self.row[NAME] = []

    def _text(self, member: Member) -> str | None:
        cause = self._tar.obstacle(member)
        if not cause and self._tar.chain(member)[-1].header.size <= LARGEST_TEXT:
            return self._tar.read(member).decode("utf-8-sig", errors="replace")
        if self.picture:  # without which it is no caption, and is copied unread
            self.fault = f"{member.path} is {cause or 'larger than the limit of 16 MiB'}"
        return None

    def whole_row(self) -> Row:
        """With a cell for each further file."""
        row = {name: cell for name, cell in self.row.items() if name != "key"}
        for ending, member in self.members.items():
            is_read = ending == self.text_ending or (ending == ".json" and self.about)
            if is_read or member is self.picture:
                continue
            if not (cause := self._tar.obstacle(member)):
                content = self._tar.read(member)
                with suppress(UnicodeDecodeError):
                    cause = content.decode()
            row[ending] = shown(cause or content)
        return row


def samples_in(tar: Archive, shard: Path, hints: Hints) -> Iterator[TarSample]:
    """The pairs, by their first files. In a damaged tar, the last may lack a part, and goes."""
    files = [m for m in tar.members if not m.header.isdir() and _name(m.path)[:1] not in ("", ".")]
    keys, latest = _keys(files, tar, hints), dict[str, dict[str, Member]]()
    groups: list[tuple[str, dict[str, Member]]] = []
    for member in files:
        stems = _stems(member.path)
        key = next((stem for stem in reversed(stems) if stem in keys), [*stems, member.path][0])
        ending = member.path[len(key) :].lower()
        if key not in latest or ending in latest[key]:
            latest[key] = {}
            groups.append((key, latest[key]))
        latest[key][ending] = member
    for key, members in groups:
        is_cut = tar.damage and tar.members[-1] in members.values()
        if not is_cut and (sample := TarSample(key, members, tar, shard, hints)).is_pair:
            yield sample


def _keys(files: list[Member], tar: Archive, hints: Hints) -> set[str]:
    """A picture with a caption of its own starts a sample, though its name extends another's."""
    pictures = set[str]()
    texts = defaultdict[str, list[Member]](list)
    endings = _text_endings(hints)
    for member in files:
        for stem in _stems(member.path):
            if (ending := member.path[len(stem) :].lower()) in (*endings, ".json"):
                texts[stem].append(member)
            elif ending.count(".") == 1 and _is_picture(ending, hints):
                pictures.add(stem)

    def is_caption(member: Member) -> bool:
        is_json = suffix_of(member.path) == ".json"
        return not is_json or bool(caption_columns([*_json_in(tar, member)], hints))

    keys: set[str] = set()
    for stem in sorted(pictures | texts.keys(), key=len):
        is_new = not any(shorter in keys for shorter in _stems(stem))
        if is_new or (stem in pictures and any(map(is_caption, texts.get(stem, ())))):
            keys.add(stem)
    return keys


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _stems(path: str) -> list[str]:
    """The path up to each dot of its name, the shortest first."""
    start = len(path) - len(_name(path))
    return [path[: start + dot.start()] for dot in re.finditer(r"\.", _name(path))]


def _is_picture(ending: str, hints: Hints) -> bool:
    is_named = bool(hints.image_column) and ending == f".{hints.image_column}".lower()
    return is_named or f".{ending.rpartition('.')[2]}" in ANY_PHOTO_SUFFIXES


def _text_endings(hints: Hints) -> list[str]:
    return [f".{hints.caption_column.lower()}"] if hints.caption_column else SIDECAR_SUFFIXES


def _json_in(tar: Archive, member: Member) -> dict[str, Any]:
    if not tar.obstacle(member) and tar.chain(member)[-1].header.size <= LARGEST_TEXT:
        with suppress(ValueError, TypeError, RecursionError):
            return {**exact_json.loads(tar.read(member))}
    return {}


@lru_cache(64)
def _columns(shard: Path, names: tuple[str, ...], hints: Hints) -> Columns:
    """A sample that lacks a field has it empty."""
    captions = () if caption_columns(names, hints) else (hints.caption_column or TEXT,)
    return Columns(shard, [*names, *captions], replace(hints, image_column=NAME), in_a_shard=True)
