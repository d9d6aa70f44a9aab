"""The rows of table shards, or the lines of one with base64 pictures, in a new order."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from . import base64_shard, parquet
from .cells import Row
from .records import Hints, Revisions, check_unchanged
from .shard_survey import format_of
from .tables import Columns, chosen_rows


def arrange_shards(
    versions: Mapping[Path, object],
    hints: Hints,
    output: Path,
    wanted: Sequence[int],
    revisions: Revisions,
) -> None:
    """`versions` has each shard as it was read."""

    def rows() -> Iterator[tuple[Columns, Row]]:
        for shard, version in versions.items():
            check_unchanged(shard, version)
            yield from format_of(shard).rows_of(shard, hints)

    starts = [*accumulate((len(columns.records(row, "")) for columns, row in rows()), initial=0)]
    chosen, shards = [*chosen_rows(starts, wanted, revisions)], list(versions)
    queues = {number: queue for number, queue in chosen if queue}
    changes = {
        number: columns.revised(row, queues[number])[0]
        for number, (columns, row) in enumerate(rows() if queues else ())
        if number in queues
    }
    numbers = [number for number, _ in chosen]
    if format_of(shards[0]) is base64_shard:
        base64_shard.write_arranged(shards[0], hints, output, numbers, changes)
    else:
        parquet.write_arranged(shards, output, numbers, changes)
