"""A user's caption file and photo folder, read into pairs, with all that is wrong with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import Field

from ..errors import InputError, bullet_list
from ..readers.formats import read_records
from ..readers.records import Columns, Record
from .photo_names import find_photos
from .photos import photos_under
from .preparation import inspect_photos, prepare_pairs
from .source import SKIP_ADVICE, FileLayout, Pair, Source, existing_root
from .splits import complete_splits
from .table import PairTable

BROKEN = "broken photo(s)"
CONFLICTS = "conflict(s) of splits"
MOST_LISTED_PROBLEMS = 100  # `simicl check` lists every one


@dataclass(frozen=True)
class OwnData:
    records: Sequence[Record]  # all of them, with each found photo's own name
    pairs: Sequence[Pair]  # those that have a photo and a caption
    photo_folder: Path
    files: Sequence[Path]
    unlisted: Sequence[str]
    skippable: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by kind of problem
    conflicts: Sequence[str] = ()  # about splits

    def source(self, skip_broken: bool) -> Source:
        if self.skippable and not skip_broken:
            raise InputError(f"{describe(self.skippable)}\n{SKIP_ADVICE}")
        if not self.pairs:
            raise InputError(f"No pair is left.\n{describe(self.skippable)}")
        skipped = len(self.records) - len(self.pairs)
        kinds = ", ".join(f"{len(places)} {kind}" for kind, places in self.skippable.items())
        notes = [f"Skipped {skipped} pair(s) for {kinds}."] if skipped else []
        return Source(self.pairs, self.photo_folder, self.files, notes, skip_broken=skip_broken)

    def prepare(self, skip_broken: bool) -> PairTable:
        """With broken photos in the same error as missing ones, so that one round mends all."""
        if self.skippable and not skip_broken:
            origins = Source(self.pairs, self.photo_folder).photo_origins()
            if broken := inspect_photos(self.photo_folder, origins)[1]:
                raise InputError(f"{describe({**self.skippable, BROKEN: broken})}\n{SKIP_ADVICE}")
        return prepare_pairs(self.source(skip_broken))

    def check_splits(self) -> None:
        if self.conflicts:
            raise InputError(describe({CONFLICTS: self.conflicts}))


def describe(problems: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(
        f"{len(at)} {kind}:{bullet_list(at, MOST_LISTED_PROBLEMS)}" for kind, at in problems.items()
    )


def read_own_data(file: Path, photo_folder: Path, columns: Columns, seed: int = 0) -> OwnData:
    present = photos_under(photo_folder)
    written, files = read_records(file, photo_folder, columns)
    found = find_photos((record.image for record in written), photo_folder, present)
    missing: dict[str, str] = {}
    for record in written:
        if record.image not in found:
            missing.setdefault(record.image, f"{record.image or '(no name)'} ({record.origin})")
    records = [record._replace(image=found.get(record.image, record.image)) for record in written]
    usable = [
        new for old, new in zip(written, records, strict=True) if old.image in found and old.caption
    ]

    splits, conflicts = complete_splits(usable, seed)
    skippable = {
        f"photo(s) missing from {photo_folder}": list(missing.values()),
        "empty caption(s)": [f"{r.image} ({r.origin})" for r in records if not r.caption],
    }
    listed = set(found.values())
    return OwnData(
        records,
        [
            Pair(record.image, record.caption, splits[record.image], record.origin)
            for record in usable
        ],
        photo_folder,
        files,
        [photo for photo in present if photo not in listed],
        {kind: places for kind, places in skippable.items() if places},
        conflicts,
    )


class CaptionFile(FileLayout):
    """`root` is the photo folder."""

    file: str
    image_column: str | None = None
    caption_column: str | None = None
    group_column: str | None = None
    seed: int = Field(default=0, ge=0)
    skip_broken: bool = False

    def read(self, name: str, scratch: Path) -> Source:
        data = self._data(name)
        data.check_splits()
        return replace(data.source(self.skip_broken), regions=self.region_path(name))

    def read_test_set(self, name: str, scratch: Path) -> Source:
        data = self._data(name)
        source = replace(data.source(self.skip_broken), regions=self.region_path(name))
        if any(record.split.casefold() == "test" for record in data.records):
            return source.only("test")
        return replace(source, pairs=[pair._replace(split="test") for pair in source.pairs])

    def _data(self, name: str) -> OwnData:
        columns = Columns(self.image_column, self.caption_column, self.group_column)
        root = existing_root(name, self.root)
        return read_own_data(root / Path(self.file).expanduser(), root, columns, self.seed)
