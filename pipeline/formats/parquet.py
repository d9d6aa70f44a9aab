"""A Parquet table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import InputError
from ..core.files import atomic_path
from .records import Document, Hints, RevisionQueue
from .tables import Columns

ROWS_AT_ONCE = 1024  # other columns may hold the photos themselves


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
                kept = [
                    (n, own) for n, row in enumerate(rows) for own in columns.revised(row, queue)
                ]
                batch = batch.take(pa.array([number for number, _ in kept], pa.int64()))
                for name in columns.captions:
                    cells = [own.get(name, rows[number][name]) for number, own in kept]
                    field = batch.schema.field(name)
                    kind = pa.string() if pa.types.is_dictionary(field.type) else field.type
                    column = pa.array(cells, kind).cast(field.type)
                    batch = batch.set_column(batch.schema.get_field_index(name), field, column)
                writer.write_batch(batch)

    try:
        file = pq.ParquetFile(path)
        columns = Columns(path, file.schema_arrow.names, hints)
        rows = enumerate((row for _, rows in batches() for row in rows), start=1)
        records = [r for number, row in rows for r in columns.records(row, f"{path}, row {number}")]
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
    return Document(records, [path], write)
