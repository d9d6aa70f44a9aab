"""A Parquet or Arrow table with the pictures inside, as `datasets` and img2dataset write it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from ..pairs.photos import PHOTO_SUFFIXES
from ..pairs.shard_files import ROWS_AT_ONCE, picture_in
from ..pairs.table_files import batches_of, schema_of
from .cells import Row
from .parquet import Kept, write_like
from .records import Hints, Revision, Sample
from .tables import Columns, image_columns

USUAL_NAMES = {suffix[1:] for suffix in PHOTO_SUFFIXES} | {"bytes", "image_bytes", "image_data"}


def picture_column(schema: pa.Schema, hints: Hints) -> str | None:
    def holds_bytes(kind: pa.DataType) -> bool:
        return kind in (pa.binary(), pa.large_binary(), pa.binary_view())

    kinds = {field.name: getattr(field.type, "value_type", field.type) for field in schema}
    plain = [name for name, kind in kinds.items() if holds_bytes(kind)]
    with_a_path = [
        name
        for name, kind in kinds.items()
        if pa.types.is_struct(kind)
        and any(part.name == "bytes" and holds_bytes(part.type) for part in kind)
    ]
    found = image_columns([*with_a_path, *plain], hints)
    if not hints.image_column:
        found += [*with_a_path, *(name for name in plain if name.lower() in USUAL_NAMES)]
    return next(iter(found), None)


def names_files(path: Path, hints: Hints) -> bool:
    """Whether its first row names a photo that lies beside it, or one that it does not hold."""
    names = image_columns(schema_of(path).names, hints)
    first = next(batches_of(path, 1, names), None) if names else None
    for cell in first.to_pylist()[0].values() if first else ():
        cell = cell[0] if isinstance(cell, list) and cell else cell
        name = cell.get("path") if isinstance(cell, dict) else cell
        if isinstance(name, str) and (os.path.isfile(path.parent / name) or not picture_in(cell)):  # noqa: PTH113 (never raises)
            return True
    return False


def columns_of(shard: Path, hints: Hints) -> Columns:
    if not (pictures := picture_column(schema := schema_of(shard), hints)):
        raise pa.ArrowInvalid("it has no column of pictures")
    return Columns(shard, schema.names, replace(hints, image_column=pictures), in_a_shard=True)


def _batches(
    shard: Path, columns: Columns, whole_rows: bool = False
) -> Iterator[tuple[pa.RecordBatch, list[Row], list[Any]]]:
    """With the rows, where each picture has made way for its name, and the pictures."""
    start = 0
    for batch in batches_of(shard, ROWS_AT_ONCE):
        names = [n for n in batch.schema.names if whole_rows or n in columns.used]
        rows = batch.select(names).to_pylist()
        pictures = [row[columns.image] for row in rows]
        for number, (row, cell) in enumerate(zip(rows, pictures, strict=True), start):
            count = len(cell) if isinstance(cell, list) else cell is not None
            row[columns.image] = [f"{columns.image}/{number}"] * count
            if not count and not any(record.no_pair for record in columns.records(row, "")):
                row[columns.image] = f"{columns.image}/{number}"  # a download that failed
        yield batch, rows, pictures
        start += len(batch)


def read_samples(shard: Path, hints: Hints) -> Iterator[Sample]:
    columns, number = columns_of(shard, hints), 0
    for _, rows, pictures in _batches(shard, columns):
        for row, cell in zip(rows, pictures, strict=True):
            number += 1
            yield Sample(columns.records(row, f"{shard}, row {number}"), picture_in(cell))


def rows_of(shard: Path, hints: Hints) -> Iterator[tuple[Columns, Row]]:
    columns = columns_of(shard, hints)
    return ((columns, row) for _, rows, _ in _batches(shard, columns, True) for row in rows)


def write_revised(
    shard: Path, hints: Hints, file: IO[bytes], revisions: Sequence[Revision]
) -> None:
    columns, queue = columns_of(shard, hints), iter(revisions)

    def revised(rows: list[Row]) -> Kept:
        return [(n, own) for n, row in enumerate(rows) for own in columns.revised(row, queue)]

    batches = ((batch, revised(rows)) for batch, rows, _ in _batches(shard, columns))
    write_like(shard, file, batches, revisions)
