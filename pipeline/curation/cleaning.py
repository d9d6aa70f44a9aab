"""From a user's pairs, broken ones included, to findings."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..core.errors import InputError, bullet_list
from ..formats import own_data, records
from ..formats.own_data import OwnData
from ..formats.records import OtherCells
from ..pairs.source import Inspection, Pair, Source, inspect_photos, usable_pairs
from ..pairs.table import Place
from . import reasons
from .findings import Findings, Models, find, typed
from .forms import is_file_name
from .reasons import Reason

_UNUSABLE = {
    own_data.AMBIGUOUS: reasons.AMBIGUOUS,
    own_data.REMOTE: reasons.UNREADABLE,
    records.ANSWER: reasons.ANSWER,
    records.TEXT_ONLY: reasons.TEXT_ONLY,
    records.SEVERAL_PHOTOS: reasons.SEVERAL_PHOTOS,
}
_LIKELY_CAUSES = {
    reasons.MISSING: "Name the photos' folder with --images, or their column with --image-column.",
    reasons.EMPTY: "Name the column of captions with --caption-column.",
    reasons.FILE_NAME: "Name the column of captions with --caption-column.",
    reasons.BROKEN: "The photos may not have been copied or downloaded whole.",
}
MOST_LOST = 0.5
GAP = 3  # rows between a reference file's and the file's own, so that no caption moves across


def find_in_file(data: OwnData, models: Models, reference: OwnData | None = None) -> Findings:
    """A `reference` is judged with the file, as if it stood before it, but gets no findings."""
    if damaged := data.document.damaged:  # the writer would refuse too, but only after all the work
        raise InputError(
            f"Nothing was written, since {len(damaged)} shard(s) cannot be read whole. "
            f"Repair them, or leave them out:{bullet_list(damaged)}"
        )
    folder, pairs = data.usable.place.photo_folder, _pairs_of(data)
    # A pair with an empty caption goes on, since a shifted caption may belong to its photo.
    faults = {
        row: why_absent(folder, pairs[row].image) if kind == own_data.MISSING else _reason_of(kind)
        for row, kind in data.unusable.items()
        if kind != own_data.EMPTY
    }
    _refuse_to_lose_most(data, faults)  # before the photos are read, which takes long
    known = _known_pairs(reference, folder) if reference else []
    opened = [pair for pair in pairs if faults.get(pair.row) in (None, reasons.ANSWER)]
    looked = data.usable.inspection if not known else None
    inspection = inspect_photos(Source([*known, *opened], Place(folder), inspection=looked))
    faults |= {pair.row: reasons.BROKEN for pair in opened if pair.image in inspection.destroyed}
    _refuse_to_lose_most(data, faults)

    def other_cells(rows: Collection[int]) -> Mapping[int, Mapping[str, str]]:
        own = data.document.other_cells([row for row in rows if row >= 0])
        return {row: {"file": "reference"} for row in rows if row < 0} | dict(own)

    found, notes = find_in_pairs([*known, *pairs], folder, models, faults, inspection, other_cells)
    found = found[found["row"] >= 0].reset_index(drop=True)
    found["repeats"] = found["repeats"].where(found["repeats"] >= 0)
    return Findings(_with_texts_whole(found, [record.whole for record in data.records]), notes)


def find_in_pairs(
    pairs: Sequence[Pair],
    folder: Path,
    models: Models,
    set_aside: Mapping[int, Reason],
    inspection: Inspection | None = None,
    other_cells: OtherCells | None = None,
) -> Findings:
    judged = [pair for pair in pairs if pair.row not in set_aside]
    source = Source(judged, Place(folder), inspection=inspection)
    inspection, faults = inspect_photos(source), dict(set_aside)
    for pair in (pair for pair in source.pairs if pair.image in inspection.causes):
        is_destroyed = pair.image in inspection.destroyed
        faults[pair.row] = reasons.BROKEN if is_destroyed else reasons.UNREADABLE
    table = usable_pairs(source, inspection)
    if groups := {pair.row: pair.group for pair in judged if pair.group}:
        table = replace(table, pairs=table.pairs.assign(group=table.pairs["row"].map(groups)))
    if not any(table.captions()):
        faults |= dict.fromkeys(table.pairs["row"], reasons.EMPTY)
    rows = [(p.row, p.image, p.caption, *faults[p.row]) for p in pairs if p.row in faults]
    unjudged = pd.DataFrame(rows, columns=["row", "image", "caption", "action", "code", "reason"])
    found, notes = find(table, models, other_cells) if any(table.captions()) else (None, [])
    # A pair that cannot be judged is as likely to be wrong as any other of its file.
    usual = 0.5 if found is None else found["doubt"].mean()
    doubts = {reasons.DROP: 1.0, reasons.REVIEW: usual, reasons.KEEP: 0.0}
    unjudged = typed(unjudged.assign(doubt=unjudged["action"].map(doubts)))
    whole = pd.concat([own for own in (found, unjudged) if own is not None and len(own)])
    return Findings(whole.sort_values("row", ignore_index=True), notes)


def why_absent(folder: Path, image: str) -> Reason:
    """Only a photo that is surely not there is missing: a link may lead to an unmounted disk."""
    if not image:
        return reasons.NO_PHOTO
    if "://" in image:
        return reasons.UNREADABLE
    path = folder / image
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        is_cut_off = any(own.is_symlink() and not own.exists() for own in path.parents)
        return reasons.UNREADABLE if is_cut_off else reasons.MISSING
    except OSError:
        pass
    return reasons.UNREADABLE


def _reason_of(kind: str) -> Reason:
    return _UNUSABLE.get(kind, reasons.FLAGGED)


def _pairs_of(data: OwnData) -> list[Pair]:
    """Each with the split that its own row gives, since a photo may be in several."""
    given = {pair.row: pair.given for pair in data.usable.pairs}
    return [
        Pair(
            own.image,
            own.caption,
            own.split or given.get(row, ""),
            own.origin,
            row,
            group=own.group,
        )
        for row, own in enumerate(data.records)
    ]


def _known_pairs(reference: OwnData, folder: Path) -> list[Pair]:
    """With rows below 0, and photos that are named as the file in `folder` would name them."""
    source, first = reference.source(skip_broken=True), -len(reference.records) - GAP
    way = os.path.relpath(source.place.photo_folder.resolve(), folder.resolve())
    return [
        Pair(
            Path(way, pair.image).as_posix(),
            pair.caption,
            pair.given,
            pair.origin,
            first + pair.row,
            group=reference.records[pair.row].group,
        )
        for pair in source.pairs
    ]


def _refuse_to_lose_most(data: OwnData, faults: Mapping[int, Reason]) -> None:
    """So many are seldom the data's fault, but that of an option or of an unknown layout."""
    lost = {}
    for row, record in enumerate(data.records):
        by_text = reasons.FILE_NAME if is_file_name(record.caption) else reasons.FINE
        reason = faults.get(row, by_text if record.caption else reasons.EMPTY)
        if reason in _LIKELY_CAUSES:
            lost[row] = reason
    if len(lost) <= MOST_LOST * len(data.records):
        return
    counts = Counter(lost.values()).most_common()
    first = {reason: data.records[row] for row, reason in reversed(lost.items())}
    lines = [
        f"{n}: {why.text}, as for {first[why].image} ({first[why].origin})" for why, n in counts
    ]
    read = f" The columns {' and '.join(map(repr, data.document.columns))} were read."
    raise InputError(
        f"Nothing was written, since {len(lost)} of {len(data.records)} pairs would be dropped:"
        f"{bullet_list(lines)}\nThe photos were sought in {data.usable.place.photo_folder}."
        f"{read if data.document.columns else ''} {_LIKELY_CAUSES[counts[0][0]]}"
    )


def _with_texts_whole(found: pd.DataFrame, wholes: Sequence[str]) -> pd.DataFrame:
    """Lines that may be one text go together, or stay together."""
    whole, is_dropped = pd.Series(wholes), found["action"] == reasons.DROP
    is_cut = found["action"].isin([reasons.DROP, reasons.MOVE]) & (whole != "")
    is_cut &= ~is_dropped.groupby(whole).transform("all")
    found.loc[is_cut, ["action", "code", "reason", "moved_to"]] = [*reasons.PART, None]
    return found
