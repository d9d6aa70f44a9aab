"""A Parquet table with the pictures inside, as `datasets` and img2dataset write it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..pairs.photos import PHOTO_SUFFIXES
from ..pairs.shard_files import ROWS_AT_ONCE, open_table, picture_in, until_damaged
from .parquet import revised_batch
from .records import Hints, RevisionQueue, Sample
from .tables import Columns, image_columns

USUAL_NAMES = {suffix[1:] for suffix in PHOTO_SUFFIXES} | {"bytes", "image_bytes", "image_data"}


def picture_column(schema: pa.Schema, hints: Hints) -> str | None:
    def holds_bytes(kind: pa.DataType) -> bool:
        return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))

    plain = [field.name for field in schema if holds_bytes(field.type)]
    with_a_path = [
        field.name
        for field in schema
        if pa.types.is_struct(field.type)
        and any(part.name == "bytes" and holds_bytes(part.type) for part in field.type)
    ]
    found = image_columns([*with_a_path, *plain], hints)
    if not hints.image_column:
        found += [*with_a_path, *(name for name in plain if name.lower() in USUAL_NAMES)]
    return next(iter(found), None)


def names_files(path: Path, hints: Hints) -> bool:
    """Whether its first row names a photo that lies beside it, or one that it does not hold."""
    with open_table(path) as table:
        names = image_columns(table.schema_arrow.names, hints)
        first = next(table.iter_batches(1, columns=names), None)
    for cell in first.to_pylist()[0].values() if first and names else ():
        name = cell.get("path") if isinstance(cell, dict) else cell
        if isinstance(name, str) and (os.path.isfile(path.parent / name) or not picture_in(cell)):  # noqa: PTH113 (never raises)
            return True
    return False


def _columns(shard: Path, table: pq.ParquetFile, hints: Hints) -> Columns:
    if not (pictures := picture_column(table.schema_arrow, hints)):
        raise pa.ArrowInvalid("it has no column of pictures")
    return Columns(shard, table.schema_arrow.names, replace(hints, image_column=pictures))


def _batches(
    table: pq.ParquetFile, columns: Columns
) -> Iterator[tuple[pa.RecordBatch, list[dict[str, Any]]]]:
    """With the cells that `columns` reads, where each picture has made way for its name."""
    texts, start = (
        [n for n in table.schema_arrow.names if n in {*columns.used} - {columns.image}],
        0,
    )
    for batch in table.iter_batches(ROWS_AT_ONCE):
        rows = enumerate(batch.select(texts).to_pylist(), start)
        yield batch, [row | {columns.image: f"{columns.image}/{number}"} for number, row in rows]
        start += len(batch)


def read_samples(shard: Path, hints: Hints) -> Iterator[Sample]:
    with open_table(shard) as table:
        columns, number = _columns(shard, table, hints), 0
        for batch, rows in _batches(table, columns):
            for row, cell in zip(rows, batch.column(columns.image).to_pylist(), strict=True):
                number += 1
                yield Sample(columns.records(row, f"{shard}, row {number}"), picture_in(cell))


def write_revised(shard: Path, hints: Hints, output: Path, queue: RevisionQueue) -> None:
    """Of a damaged shard, the part that `read_samples` gives."""
    with open_table(shard) as table, pq.ParquetWriter(output, table.schema_arrow) as writer:
        columns = _columns(shard, table, hints)
        for batch, rows in until_damaged(_batches(table, columns)):
            if len(revised := revised_batch(batch, rows, columns, queue)):
                writer.write_batch(revised)
