"""Splits for photos that come without one."""

import hashlib
from collections.abc import Sequence

from ..readers.records import Record

HELD_OUT_SHARE = 0.1  # for validation, and again for test
SPLIT_NAMES = {"train": "train", "training": "train", "restval": "train"}
SPLIT_NAMES |= {"val": "val", "valid": "val", "validation": "val", "dev": "val"}
SPLIT_NAMES |= {"test": "test", "testing": "test"}


def draw_split(photo: str, seed: int, held_out_share: float = HELD_OUT_SHARE) -> str:
    """From the name and the seed alone, so that no photo moves when others are added."""
    draw = int.from_bytes(hashlib.sha256(f"{seed}:{photo}".encode()).digest()[:6]) / 2**48
    if draw < held_out_share:
        return "test"
    return "val" if draw < 2 * held_out_share else "train"


def complete_splits(records: Sequence[Record], seed: int) -> tuple[dict[str, str], list[str]]:
    """Each photo's split, and the file's conflicts. A group of photos moves as one.

    A held-out split that the file lacks altogether is drawn from its training photos.
    """
    conflicts = []
    grouped: dict[str, Record] = {}
    for record in records:
        if (
            record.group
            and (first := grouped.setdefault(record.image, record)).group != record.group
        ):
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

    named = {split for split, _ in given.values()}
    splits = {}
    for photo, key in unit.items():
        drawn = draw_split(key, seed)
        split, _ = given.get(key, (drawn, ""))
        splits[photo] = drawn if split == "train" and drawn not in named else split
    return splits, conflicts
