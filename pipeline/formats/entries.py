"""Which of a file's entries go into training, and when. An entry is a line or a row of a table."""

from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .own_data import OwnData
from .records import NO_PAIRS, Record, Revisions


class Entries(NamedTuple):
    rows: np.ndarray  # of each one's first record
    buckets: np.ndarray
    revisions: Revisions  # the captions that an entry loses, since the plan lacks them
    unscored: int  # entries without a pair


def held_out_photos(data: OwnData) -> set[str]:
    """Those that the file itself puts in validation or test."""
    photos = {pair.image for pair in data.usable.pairs if pair.given in ("val", "test")}
    return (photos | {record.image for record in data.records if _is_held_out(record)}) - {""}


def _is_held_out(record: Record) -> bool:
    return bool(record.split) and record.split != "train"


def training_entries(
    data: OwnData, bucket_of_row: np.ndarray, held_out: Collection[str]
) -> Entries:
    """An entry joins with its hardest pair. Those without a pair are dealt out to all buckets.

    `bucket_of_row` is 0 for each record that the plan does not train on.
    """
    records, planned, count = data.records, bucket_of_row.tolist(), int(bucket_of_row.max())
    rows, buckets, revisions, unscored = [], [], dict[int, tuple[()]](), 0
    for _, group in groupby(range(len(records)), lambda row: records[row].origin):
        own = list(group)
        pairs = [row for row in own if data.unusable.get(row) not in NO_PAIRS]
        if records[own[0]].image in held_out or _is_held_out(records[own[0]]):
            continue
        if not pairs:
            bucket, unscored = unscored % count + 1, unscored + 1
        elif bucket := max(planned[row] for row in pairs):
            revisions |= {row: () for row in pairs if not planned[row]}
        else:
            continue
        rows.append(own[0])
        buckets.append(bucket)
    return Entries(np.array(rows), np.array(buckets), revisions, unscored)
