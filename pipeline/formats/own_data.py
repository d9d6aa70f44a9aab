"""A user's caption file and photo folder, read into pairs, with all that is wrong with them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from pydantic import Field

from ..core.errors import InputError, bullet_list
from ..core.params import LOCAL_FILE, existing_root
from ..pairs.source import SKIP_ADVICE, Pair, Source, inspect_photos, prepare_pairs
from ..pairs.table import PairTable, Place
from .base64_shard import has_base64
from .dataset import FileLayout
from .own_splits import complete_splits, group_notes, leads_outside, with_folders_as_splits
from .photo_names import Matches, PhotoIndex
from .reading import read_document
from .records import (
    ANSWER,
    TEXT_ONLY,
    Document,
    Hints,
    Record,
    check_record,
    flag_notes,
    no_pair_notes,
)
from .shards import find_shards, read_shards

MISSING, AMBIGUOUS = "missing photo(s)", "name(s) that fit several photos"
EMPTY, BROKEN, CONFLICTS = "empty caption(s)", "broken photo(s)", "conflict(s) of splits"
REMOTE = "photo(s) given by an address, which simicl does not fetch"
ADDRESS = re.compile(r"\w{2,}://|data:")
MOST_LISTED_PROBLEMS = 100  # `simicl check` lists every one


@dataclass(frozen=True)
class OwnData:
    document: Document
    records: Sequence[Record]  # all of them, with each found photo's own name
    usable: Source  # those that have a photo and a caption, and that the file itself counts
    unusable: Mapping[int, str]  # each other row's kind of problem or of no pair, or its flag
    unlisted: Sequence[str]  # photos that no record names
    skippable: Mapping[str, Sequence[str]]  # by kind of problem
    conflicts: Sequence[str]  # about splits

    def source(self, skip_broken: bool, needs_pairs: bool = True) -> Source:
        if self.skippable and not skip_broken:
            raise InputError(f"{self._describe(self.skippable)}\n{SKIP_ADVICE}")
        if needs_pairs and not self.usable.pairs:
            causes = [*no_pair_notes(self.unusable.values()), self._describe(self.skippable)]
            if TEXT_ONLY in self.unusable.values():
                causes.append("If a column holds the photos, name it with --image-column.")
            raise InputError("\n".join(filter(None, ["No pair is left.", *causes])))
        skipped = sum(kind in self.skippable for kind in self.unusable.values())
        kinds = ", ".join(f"{len(places)} {kind}" for kind, places in self.skippable.items())
        notes = [f"Skipped {skipped} pair(s) for {kinds}."] if skipped else []
        return replace(self.usable, notes=[*self.usable.notes, *notes], skip_broken=skip_broken)

    def prepare(self, skip_broken: bool) -> PairTable:
        """With broken photos in the same error as missing ones, so that one round mends all."""
        is_refused = self.skippable and not skip_broken
        if is_refused and (broken := inspect_photos(self.usable).broken(self.usable)):
            raise InputError(f"{self._describe({**self.skippable, BROKEN: broken})}\n{SKIP_ADVICE}")
        return prepare_pairs(self.source(skip_broken))

    def rows_without(self, kept: Collection[int]) -> list[int]:
        """The pairs that go if only `kept` are wanted. No text is cut, and only pairs go."""
        wholes = {self.records[row].whole for row in kept} - {""}
        return [
            row
            for row, record in enumerate(self.records)
            if row not in kept and record.whole not in wholes
            if row not in self.unusable or self.unusable[row] in (MISSING, AMBIGUOUS, REMOTE, EMPTY)
        ]

    def check_splits(self) -> None:
        if self.conflicts:
            raise InputError(self._describe({CONFLICTS: self.conflicts}))

    def inputs(self) -> list[Path]:
        """Every file that no output may replace."""
        files = [*self.document.files, *self.document.side_files]
        if self.document.inspection:
            return files
        photos = {*self.unlisted, *(record.image for record in self.records)}
        return [*files, *(self.usable.place.photo_folder / name for name in photos)]

    def heading(self, kind: str, count: int) -> str:
        folder = self.usable.place.photo_folder
        return f"{count} photo(s) missing from {folder}" if kind == MISSING else f"{count} {kind}"

    def _describe(self, problems: Mapping[str, Sequence[str]]) -> str:
        return "\n".join(
            f"{self.heading(kind, len(places))}:{bullet_list(places, MOST_LISTED_PROBLEMS)}"
            for kind, places in problems.items()
        )


def read_own_data(
    file: Path, photo_folder: Path, hints: Hints, seed: int = 0, keep_copies_together: bool = False
) -> OwnData:
    document, (found, ambiguous), photos = _read_with_photos(file, photo_folder, hints)
    document.refuse_problems()

    records, unusable = [], {}
    skippable: dict[str, dict[object, str]] = {MISSING: {}, AMBIGUOUS: {}, REMOTE: {}, EMPTY: {}}
    for row, record in enumerate(document.records):
        check_record(record)
        name, place = record.image, f"{record.image or '(no name)'} ({record.origin})"
        records.append(
            record if found.get(name, name) == name else record._replace(image=found[name])
        )
        kind = AMBIGUOUS if name in ambiguous else REMOTE if ADDRESS.match(name) else MISSING
        # Answers share the fate of their absent photo, so that their record stays or goes whole.
        is_orphan = record.no_pair == ANSWER and name not in found and kind == MISSING
        if (record.no_pair and not is_orphan) or (record.flag and record.caption):
            unusable[row] = record.no_pair or record.flag
            continue
        if not (record.caption or record.no_pair):
            unusable[row], skippable[EMPTY][row] = EMPTY, place
        if name not in found:
            unusable[row] = kind
            skippable[kind].setdefault(name, f"{place} {ambiguous.get(name, '')}".strip())

    records, split_notes = with_folders_as_splits(records)
    usable = {row: record for row, record in enumerate(records) if row not in unusable}
    groups_bind = bool(hints.group_column and document.grouped_by)
    splits, conflicts = complete_splits([*usable.values()], seed, groups_bind)
    pairs = [
        Pair(r.image, r.caption, splits[r.image].split, r.origin, row, *splits[r.image][1:])
        for row, r in usable.items()
    ]
    notes = [*document.notes, *flag_notes(records), *no_pair_notes(unusable.values())]
    notes += [*document.label_notes, *split_notes, *group_notes(splits, document.grouped_by)]
    notes += _outside_notes([*splits])
    listed = set(found.values())
    return OwnData(
        document,
        records,
        Source(
            pairs,
            Place(photo_folder),
            document.files,
            notes,
            keep_copies_together=keep_copies_together,
            inspection=document.inspection,
        ),
        unusable,
        [photo for photo in photos if photo not in listed],
        {kind: [*places.values()] for kind, places in skippable.items() if places},
        conflicts,
    )


def _read_with_photos(
    file: Path, folder: Path, hints: Hints
) -> tuple[Document, Matches, Sequence[str]]:
    """And all the photos that lie in the folder as files."""
    if shards := find_shards(file, folder, hints):
        document = read_shards(file, shards, hints)
        assert document.inspection
        held = chain(document.inspection.digests, document.inspection.causes)
        return document, Matches({name: name for name in held}, {}), []
    try:
        photos = PhotoIndex(folder)
        document = read_document(file, replace(hints, photos=photos))
    except InputError:
        _refuse_base64(file)
        raise
    if not (matches := photos.match(record.image for record in document.records)).found:
        _refuse_base64(file)
    return document, matches, photos.photos


def _refuse_base64(file: Path) -> None:
    """Where no photo was found, and a folder or a column would get the blame."""
    if file.is_file() and file.suffix.lower() in (".tsv", ".csv", ".txt") and has_base64(file):
        separator = "," if file.suffix.lower() == ".csv" else "\\t"
        raise InputError(
            f"{file} holds its pictures as base64, which simicl reads only from JSON Lines. With a "
            f"header such as `image` and `caption`, pandas converts it: read_csv(FILE, sep="
            f'"{separator}").to_json("pairs.jsonl", orient="records", lines=True)'
        )


def _outside_notes(photos: Sequence[str]) -> list[str]:
    if not (outside := list(filter(leads_outside, photos))):
        return []
    return [
        f"{len(outside)} photo(s), such as {outside[0]}, lie outside the photo folder. "
        "They are read, and a page may show them."
    ]


class CaptionFile(FileLayout):
    """`root` is the photo folder."""

    file: str | None
    image_column: str | None = None
    caption_column: str | None = None
    group_column: str | None = None
    seed: int = Field(default=0, ge=0)
    skip_broken: bool = False
    keep_copies_together: bool = False

    def read(self, name: str, scratch: Path) -> Source:
        data = self._data(name)
        data.check_splits()
        return self._source(name, data)

    def read_test_set(self, name: str, scratch: Path) -> Source:
        source = self._source(name, self._data(name))
        if any(pair.given == "test" for pair in source.pairs):
            return source.only("test")
        return replace(source, pairs=[pair._replace(split="test") for pair in source.pairs])

    def other_cells(self, name: str, rows: Collection[int]) -> Mapping[int, Mapping[str, str]]:
        return self._data(name).document.other_cells(rows)

    def _source(self, name: str, data: OwnData) -> Source:
        source = data.source(self.skip_broken)
        return replace(source, place=self.place(name, source.place.photo_folder))

    def _data(self, name: str) -> OwnData:
        root = existing_root(name, self.root)
        if not self.file:
            raise InputError(
                f"datasets.{name}.file is not set. Write this machine's into {LOCAL_FILE}."
            )
        hints = Hints(self.image_column, self.caption_column, self.group_column)
        file = root / Path(self.file).expanduser()
        return read_own_data(file, root, hints, self.seed, self.keep_copies_together)
