"""The splits of a user's pairs: those that the file or its folders give, and drawn ones."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ..pairs.splits import draw_split
from .labels import SPLIT_NAMES
from .records import Record


def leads_outside(name: str) -> bool:
    return os.path.isabs(name) or os.path.normpath(name).partition(os.sep)[0] == ".."  # noqa: PTH117 (quicker)


def with_folders_as_splits(records: list[Record]) -> tuple[list[Record], list[str]]:
    """Where the file gives no splits, and the photos lie in train/ and in val/ or test/."""

    def folder_of(name: str) -> str:
        folders = () if leads_outside(name) else PurePosixPath(name.casefold()).parts[:-1]
        return next((SPLIT_NAMES[folder] for folder in folders if folder in SPLIT_NAMES), "")

    if any(record.split for record in records):
        return records, []
    folders = {name: folder_of(name) for name in {record.image for record in records}}
    if "train" not in (named := set(folders.values()) - {""}) or len(named) < 2:
        return records, []
    placed = [record._replace(split=folders[record.image]) for record in records]
    return placed, ["The splits follow the names of the photos' folders."]


class Placement(NamedTuple):
    split: str
    given: str
    group: str


def complete_splits(
    records: Sequence[Record], seed: int, groups_bind: bool = True
) -> tuple[dict[str, Placement], list[str]]:
    """Each photo's split, and the file's conflicts. A group of photos moves as one.

    A held-out split that the file lacks altogether is drawn from its training photos. Groups that
    were only guessed do not bind: where the file's splits cut through one, the file wins.
    """
    conflicts = []
    grouped: dict[str, Record] = {}
    for record in (record for record in records if record.group):
        first = grouped.setdefault(record.image, record)
        if groups_bind and first.group != record.group:
            conflicts.append(f"{record.origin}: {record.image} is in two groups ({first.origin})")
    unit = {r.image: r.image for r in records} | {i: f"group {r.group}" for i, r in grouped.items()}

    given: dict[str, tuple[str, str]] = {}  # by photo, and by group
    for record in (record for record in records if record.split):
        if (split := SPLIT_NAMES.get(record.split.casefold())) is None:
            conflicts.append(
                f"{record.origin}: the split {record.split!r} is not train, val or test"
            )
            continue
        given.setdefault(unit[record.image], (split, record.origin))
        bound = unit[record.image] if groups_bind else record.image
        earlier, origin = given.setdefault(bound, (split, record.origin))
        if earlier != split:
            conflicts.append(
                f"{record.origin}: {bound} is in two splits, {split} and {earlier} ({origin})"
            )

    named, placements = {split for split, _ in given.values()}, {}
    for photo, key in unit.items():
        drawn, (own, _) = draw_split(key, seed), given.get(photo) or given.get(key, ("", ""))
        split = drawn if not own or (own == "train" and drawn not in named) else own
        placements[photo] = Placement(split, own, key if photo in grouped else "")
    return placements, conflicts


def group_notes(placements: Mapping[str, Placement], grouped_by: str) -> list[str]:
    """About related photos that may still lie in different splits."""
    sides = {(own.group, own.given) for own in placements.values() if own.group}
    cut = sorted(group for group, count in Counter(g for g, _ in sides).items() if count > 1)
    alone = [photo for photo, own in placements.items() if not own.group]
    notes = []
    if cut:
        notes.append(
            f"The file's own splits cut through {len(cut)} group(s) of related photos, such as "
            f"{cut[0]}. They are followed, but test scores may be too high."
        )
    if alone and grouped_by:
        notes.append(
            f"{len(alone)} photo(s), such as {alone[0]}, have no group in {grouped_by}, so nothing "
            "keeps them in one split with their relatives."
        )
    return notes
