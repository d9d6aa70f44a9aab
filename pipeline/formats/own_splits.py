"""The splits of a user's pairs: those that the file or its folders give, and drawn ones."""

import os
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ..pairs.splits import draw_split
from .records import Record

SPLIT_NAMES = {"train": "train", "training": "train", "restval": "train"}
SPLIT_NAMES |= {"val": "val", "valid": "val", "validation": "val", "dev": "val"}
SPLIT_NAMES |= {"test": "test", "testing": "test"}


def leads_outside(name: str) -> bool:
    return os.path.isabs(name) or os.path.normpath(name).partition(os.sep)[0] == ".."  # noqa: PTH117 (quicker)


def with_folders_as_splits(records: dict[int, Record]) -> tuple[dict[int, Record], list[str]]:
    """Where the file gives no splits, and the photos lie in train/ and in val/ or test/."""

    def folder_of(name: str) -> str:
        folders = () if leads_outside(name) else PurePosixPath(name.casefold()).parts[:-1]
        return next((SPLIT_NAMES[folder] for folder in folders if folder in SPLIT_NAMES), "")

    if any(record.split for record in records.values()):
        return records, []
    folders = {name: folder_of(name) for name in {record.image for record in records.values()}}
    if "train" not in (named := set(folders.values()) - {""}) or len(named) < 2:
        return records, []
    placed = {row: record._replace(split=folders[record.image]) for row, record in records.items()}
    return placed, ["The splits follow the names of the photos' folders."]


class Placement(NamedTuple):
    split: str
    given: str
    group: str


def complete_splits(records: Sequence[Record], seed: int) -> tuple[dict[str, Placement], list[str]]:
    """Each photo's split, and the file's conflicts. A group of photos moves as one.

    A held-out split that the file lacks altogether is drawn from its training photos.
    """
    conflicts = []
    grouped: dict[str, Record] = {}
    for record in (record for record in records if record.group):
        if (first := grouped.setdefault(record.image, record)).group != record.group:
            conflicts.append(f"{record.origin}: {record.image} is in two groups ({first.origin})")
    unit = {r.image: r.image for r in records} | {i: f"group {r.group}" for i, r in grouped.items()}

    given: dict[str, tuple[str, str]] = {}
    for record in (record for record in records if record.split):
        if (split := SPLIT_NAMES.get(record.split.casefold())) is None:
            conflicts.append(
                f"{record.origin}: the split {record.split!r} is not train, val or test"
            )
            continue
        earlier, origin = given.setdefault(unit[record.image], (split, record.origin))
        if earlier != split:
            conflicts.append(
                f"{record.origin}: {unit[record.image]} is in two splits, "
                f"{split} and {earlier} ({origin})"
            )

    named, placements = {split for split, _ in given.values()}, {}
    for photo, key in unit.items():
        drawn, (own, _) = draw_split(key, seed), given.get(key, ("", ""))
        split = drawn if not own or (own == "train" and drawn not in named) else own
        placements[photo] = Placement(split, own, key if photo in grouped else "")
    return placements, conflicts
