"""A Parquet table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import InputError
from ..core.files import atomic_path
from .records import Document, Hints, RevisionQueue
from .tables import Columns, Row

ROWS_AT_ONCE = 1024  # other columns may hold the photos themselves


def revised_batch(
    batch: pa.RecordBatch, rows: Sequence[Row], columns: Columns, queue: RevisionQueue
) -> pa.RecordBatch:
    """`rows` has the batch's cells that `columns` reads."""
    kept = [(n, own) for n, row in enumerate(rows) for own in columns.revised(row, queue)]
    return with_changes(batch, kept)


def with_changes(batch: pa.RecordBatch, kept: Sequence[tuple[int, Row]]) -> pa.RecordBatch:
    """The rows of these numbers, each with the cells that differ."""
    batch = batch.take(pa.array([number for number, _ in kept], pa.int64()))
    for name in {name for _, own in kept for name in own} & set(batch.schema.names):
        before = zip(kept, batch.column(name).to_pylist(), strict=True)
        field = batch.schema.field(name)
        kind = pa.string() if pa.types.is_dictionary(field.type) else field.type
        column = pa.array([own.get(name, cell) for (_, own), cell in before], kind).cast(field.type)
        batch = batch.set_column(batch.schema.get_field_index(name), field, column)
    return batch


def read_parquet(path: Path, hints: Hints) -> Document:
    def batches() -> Iterator[tuple[pa.RecordBatch, list[dict[str, Any]]]]:
        for batch in file.iter_batches(ROWS_AT_ONCE):
            yield (
                batch,
                batch.select([n for n in batch.schema.names if n in columns.used]).to_pylist(),
            )

    def write(output: Path, queue: RevisionQueue) -> None:
        with atomic_path(output) as at, pq.ParquetWriter(at, file.schema_arrow) as writer:
            for batch, rows in batches():
                writer.write_batch(revised_batch(batch, rows, columns, queue))

    try:
        file = pq.ParquetFile(path)
        columns = Columns(path, file.schema_arrow.names, hints)
        rows = enumerate((row for _, rows in batches() for row in rows), start=1)
        records = [r for number, row in rows for r in columns.records(row, f"{path}, row {number}")]
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    return Document(records, [path], write)
