"""Which columns give a file's splits and its groups of related photos, whatever its format.

A reader only keeps the cells that may tell (`label_cells`). What a column means shows in all its
values together, so `labelled` decides once the whole file is read.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from ..core.errors import InputError
from .cells import NO_VALUE, Row, plain, shown, text_of
from .records import Document, Hints, Record

SPLIT_NAMES = dict.fromkeys(["train", "training", "restval"], "train")
SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validate", "validation", "dev", "eval"], "val")
SPLIT_NAMES |= dict.fromkeys(["test", "testing"], "test")
NO_GROUPS = "none"  # as the group column
FEWEST_GROUPS, MOST_CLASSES = 5, 20

# Columns' names, in lower case and without punctuation.
_SPLIT = re.compile(r".*(?:split|partition).*|(?:data|image|sub)?set(?:name|type)?")
_MAYBE_SPLIT = re.compile(r"phase|stage|fold|mode|usage|use|part|role|type|group|train(?:or)?test")
_FLAG = re.compile(rf"(?:is|in|for)?({'|'.join(SPLIT_NAMES)})(?:set|split|image|img)?")
_UNITS = "patient|participant|video|clip|movie|episode|sequence|session|study|exam|case|subject"
_UNITS += "|scene|series|lesion|slide|specimen|visit|album|story|product|person|group"
_GROUP = re.compile(rf"({_UNITS})(?:instance)?(id|uid|key|no|nr|num|number|idx|index|name)?")
_ALWAYS_UNITS = ("patient", "participant", "video")  # the others may name a class, too
_GROUP_IN_A_NAME = re.compile(
    rf"(?<![a-z])(?:{_UNITS}|vid|seq|subj?)[-_ ]?\d+|^.+?(?=[-_ /.](?:frame|slice)[-_ ]?\d)"
)
_YES, _NO = {"true", "1", "1.0", "yes", "y", "x"}, {"false", "0", "0.0", "no", "n", ""}

Cells = Mapping[str, str]


def split_named(text: str) -> str | None:
    """Such as `Validate`, `test_set` or `train2017`."""
    return SPLIT_NAMES.get(re.sub(r"(?:set|split|data|20\d\d)$", "", plain(text)))


def label_columns(names: Iterable[str], hints: Hints) -> list[str]:
    return [name for name in names if _may_label(name, hints.group_column)]


@lru_cache(4096)
def _may_label(name: str, asked: str | None) -> bool:
    is_asked = asked is not None and plain(name) == plain(asked)
    return is_asked or any(p.fullmatch(plain(name)) for p in (_SPLIT, _MAYBE_SPLIT, _FLAG, _GROUP))


def label_cells(row: Row, columns: Iterable[str]) -> str:
    """For `Record.labels`. It is one string, which a million records can share."""
    return _packed(tuple((name, _text(row.get(name))) for name in columns))


@lru_cache(4096)
def _packed(cells: tuple[tuple[str, str], ...]) -> str:
    return json.dumps(dict(cells)) if cells else ""


def _text(cell: object) -> str:
    with suppress(InputError):
        cell = text_of(cell, "")
    return shown(cell)


def labelled(document: Document, hints: Hints) -> Document:
    """With each record's split and group. Where no column gives one, the reader's own stays."""
    counts = Counter(record.labels for record in document.records)
    rows = {labels: json.loads(labels or "{}") for labels in counts}
    names = [*dict.fromkeys(name for row in rows.values() for name in row)]
    splits, notes = _splits(rows, counts, names)
    groups, source, group_notes = _groups(document, rows, names, hints.group_column)
    records = document.records
    if splits or source:
        records = [
            r._replace(split=splits.get(r.labels) or r.split, group=group or r.group)
            for r, group in zip(records, groups, strict=True)
        ]
    notes += group_notes
    return replace(document, records=records, grouped_by=source, label_notes=notes)


def _splits(
    rows: Mapping[str, Cells], counts: Counter[str], names: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """By a record's labels. A value that names no split stays as it is, and is refused later."""
    notes = []
    for name in sorted(names, key=lambda n: (plain(n) != "split", not _SPLIT.fullmatch(plain(n)))):
        if not (_SPLIT.fullmatch(plain(name)) or _MAYBE_SPLIT.fullmatch(plain(name))):
            continue
        cells = {labels: row[name] for labels, row in rows.items() if row.get(name)}
        known = {labels: split for labels, cell in cells.items() if (split := split_named(cell))}
        splits = {*known.values()}
        is_usual = 2 * sum(map(counts.__getitem__, known)) > sum(map(counts.__getitem__, cells))
        if plain(name) == "split" and cells:
            return cells | known, []
        if is_usual and (len(splits) > 1 or splits == {"train"}):
            return cells | known, [f"The splits follow the column {name!r}."]
        others = {cell for labels, cell in cells.items() if labels not in known}
        if _SPLIT.fullmatch(plain(name)) and 0 < len(others) < FEWEST_GROUPS:
            notes.append(
                f"The column {name!r} gives no splits, since it says {min(others)!r} "
                "and not train, val or test."
            )
    return _flagged_splits(rows, counts, names) or ({}, notes)


def _flagged_splits(
    rows: Mapping[str, Cells], counts: Counter[str], names: Sequence[str]
) -> tuple[dict[str, str], list[str]] | None:
    """From columns such as `train` and `is_test`, which say yes or no."""
    flags = {
        name: SPLIT_NAMES[match[1]]
        for name in names
        if (match := _FLAG.fullmatch(plain(name)))
        if {row.get(name, "").casefold() for row in rows.values()} <= _YES | _NO
    }
    marked = {
        labels: sorted({own for name, own in flags.items() if row.get(name, "").casefold() in _YES})
        for labels, row in rows.items()
    }
    share = sum(counts[labels] for labels, own in marked.items() if own) / max(counts.total(), 1)
    # A lone `valid` says that a row is sound, and so does an `is_valid` that most rows have.
    if not share or (
        "train" not in flags.values() and (share >= 0.5 or [*map(plain, flags)] == ["valid"])
    ):
        return None
    rest = next((split for split in ("train", "test", "val") if split not in flags.values()), "")
    splits = {labels: " and ".join(own) or rest for labels, own in marked.items()}
    return splits, [f"The splits follow the column(s) {', '.join(map(repr, flags))}."]


def _groups(
    document: Document, rows: Mapping[str, Cells], names: Sequence[str], asked: str | None
) -> tuple[list[str], str, list[str]]:
    """Each record's group, where they come from, and notes."""
    records = document.records

    def column(name: str) -> list[str]:
        spelled = _one_spelling(row.get(name, "") for row in rows.values())
        return [spelled[rows[record.labels].get(name, "")] for record in records]

    if asked and asked.casefold() == NO_GROUPS:
        return [""] * len(records), "", []
    if asked:
        name = asked if asked in names else next((n for n in names if plain(n) == plain(asked)), "")
        if not any(groups := column(name)):
            raise InputError(
                f"{document.files[0]} has no values in a column {asked!r} to group by. Its other "
                f"columns: {', '.join(document.other_cells([0])[0]) or 'none'}."
            )
        return groups, f"the column {name!r}", []

    candidates = {name: column(name) for name in names if _GROUP.fullmatch(plain(name))}
    taken, notes = dict[str, tuple[int, dict[str, str]]](), []
    for name, groups in (*candidates.items(), ("", _in_names(records))):
        of_photo = _of_photos(records, groups)
        sizes = Counter(filter(None, of_photo.values()))
        source = f"the column {name!r}" if name else "the photos' names"
        if sizes.total() == len(sizes) or (taken and not name) or all(map(split_named, sizes)):
            continue
        if not _are_classes(name, sizes, len(of_photo)):
            units = len(sizes) + len(of_photo) - sizes.total()
            taken[source] = units, of_photo
        elif any(map(_has_a_digit, sizes)) or plain(name).startswith(_ALWAYS_UNITS):
            notes.append(
                f"The {len(sizes)} group(s) in {source} are too few or too large to keep each in "
                "one split, so related photos may leak between the splits. "
                f"--group-column {name or 'NAME'} groups the photos by a column all the same."
            )
    if not taken:
        return [""] * len(records), "", notes
    of_photo = taken[source := min(taken, key=lambda own: taken[own][0])][1]  # the coarsest
    note = (
        f"Related photos share a split, in {len({*of_photo.values()} - {''})} groups by {source}. "
        f"--group-column names another column, and --group-column {NO_GROUPS} turns this off."
    )
    return [of_photo.get(record.image, "") for record in records], source, [note]


def _one_spelling(cells: Iterable[str]) -> dict[str, str]:
    """Exports write one id as 101, 101.0 or 0101. Its first spelling stands for all."""
    first, spelled = dict[str, str](), {}
    for cell in dict.fromkeys(cells):
        key = re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", cell.casefold())
        spelled[cell] = "" if key in NO_VALUE or key == "-1" else first.setdefault(key, cell)
    return spelled


def _in_names(records: Sequence[Record]) -> list[str]:
    """As in video3_frame7.jpg, where most photos are named so."""
    sample = records[:: len(records) // 200 + 1]
    if 2 * sum(bool(_GROUP_IN_A_NAME.search(r.image.casefold())) for r in sample) <= len(sample):
        return []
    return [m[0] if (m := _GROUP_IN_A_NAME.search(r.image.casefold())) else "" for r in records]


def _of_photos(records: Sequence[Record], groups: Sequence[str]) -> dict[str, str]:
    """Each photo's first group. Empty where the values belong to the captions instead."""
    first, torn = dict[str, str](), set()
    for record, group in zip(records, groups, strict=False):
        first[record.image] = first.get(record.image) or group
        if group and group != first[record.image]:
            torn.add(record.image)
    first.pop("", None)
    return {} if 4 * len(torn) > len(first) else first


def _are_classes(name: str, sizes: Counter[str], photos: int) -> bool:
    if len(sizes) < FEWEST_GROUPS or 2 * max(sizes.values()) > photos:
        return True
    match = _GROUP.fullmatch(plain(name))
    if not match or match[1] in _ALWAYS_UNITS or match[2] not in (None, "name"):
        return False
    if match[1] != "group" and not all(map(_has_a_digit, sizes)):  # a `scene` or a `subject`
        return True
    are_ids = all(_has_a_digit(value) and not value.isdecimal() for value in sizes)
    return not are_ids and len(sizes) < min(MOST_CLASSES, math.sqrt(photos))


def _has_a_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))
