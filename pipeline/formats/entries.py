"""Which of a file's entries go into training, and when. An entry is a line or a row of a table."""

from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .own_data import OwnData
from .records import NO_PAIRS, Record, Revisions

UNPLANNED = -1  # as a record's bucket


class Entries(NamedTuple):
    rows: np.ndarray  # of each one's first record
    buckets: np.ndarray
    revisions: Revisions  # the captions that an entry loses, since the plan lacks them
    unscored: int  # entries without a pair or a score


def held_out_photos(data: OwnData) -> set[str]:
    """Those that the file itself puts in validation or test."""
    photos = {pair.image for pair in data.usable.pairs if pair.given in ("val", "test")}
    return (photos | {record.image for record in data.records if is_held_out(record)}) - {""}


def is_held_out(record: Record) -> bool:
    return record.split not in ("", "train")


def training_entries(
    data: OwnData, bucket_of_row: np.ndarray, left_out: Collection[str]
) -> Entries:
    """An entry joins with its hardest text. Those without a pair or a score are dealt out to all
    buckets, and one with a photo that is `left_out` goes whole.

    `bucket_of_row` is 0 for each record that the plan drops.
    """
    records, planned, count = data.records, bucket_of_row.tolist(), int(bucket_of_row.max())
    rows, buckets, revisions, unscored = [], [], dict[int, tuple[()]](), 0
    for _, group in groupby(range(len(records)), lambda row: records[row].origin):
        own = list(group)
        if is_held_out(records[own[0]]) or any(records[row].image in left_out for row in own):
            continue
        pairs = [row for row in own if data.unusable.get(row) not in NO_PAIRS]
        if (bucket := max(planned[row] for row in own)) > 0:
            revisions |= {row: () for row in pairs if planned[row] <= 0}
        elif bucket == UNPLANNED and not pairs:
            bucket, unscored = unscored % count + 1, unscored + 1
        else:
            continue
        rows.append(own[0])
        buckets.append(bucket)
    return Entries(np.array(rows), np.array(buckets), revisions, unscored)
