"""From a user's pairs, broken ones included, to findings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..formats import own_data
from ..formats.own_data import OwnData
from ..pairs.source import Inspection, Pair, Source, inspect_photos, usable_pairs
from ..pairs.table import Place
from . import reasons
from .findings import Findings, Models, find, typed
from .reasons import Reason

_UNUSABLE = {own_data.MISSING: reasons.MISSING, own_data.AMBIGUOUS: reasons.AMBIGUOUS}


def find_in_file(data: OwnData, models: Models) -> Findings:
    given = {pair.row: pair.given for pair in data.usable.pairs}
    pairs = [
        Pair(record.image, record.caption, given.get(row, ""), record.origin, row)
        for row, record in enumerate(data.records)
    ]
    del given  # the rest takes long, and memory bounds the size of a file
    # A pair with an empty caption goes on, since a shifted caption may belong to its photo.
    set_aside = {
        row: _UNUSABLE.get(kind, reasons.FLAGGED)
        for row, kind in data.unusable.items()
        if kind != own_data.EMPTY
    }
    return find_in_pairs(
        pairs, data.usable.place.photo_folder, models, set_aside, data.usable.inspection
    )


def find_in_pairs(
    pairs: Sequence[Pair],
    folder: Path,
    models: Models,
    set_aside: Mapping[int, Reason],
    inspection: Inspection | None = None,
) -> Findings:
    judged = [pair for pair in pairs if pair.row not in set_aside]
    source = Source(judged, Place(folder), inspection=inspection)
    inspection, faults = inspect_photos(source), dict(set_aside)
    for pair in (pair for pair in source.pairs if pair.image in inspection.causes):
        is_destroyed = pair.image in inspection.destroyed
        faults[pair.row] = reasons.BROKEN if is_destroyed else reasons.UNREADABLE
    table = usable_pairs(source, inspection)
    if not any(table.captions()):
        faults |= dict.fromkeys(table.pairs["row"], reasons.EMPTY)
    rows = [(p.row, p.image, p.caption, 1.0, *faults[p.row]) for p in pairs if p.row in faults]
    columns = ["row", "image", "caption", "doubt", "action", "code", "reason"]
    unjudged = typed(pd.DataFrame(rows, columns=columns))
    if not any(table.captions()):
        return Findings(unjudged, [])
    found, notes = find(table, models)
    whole = pd.concat([found, unjudged]) if rows else found
    return Findings(whole.sort_values("row", ignore_index=True), notes)
