"""A Parquet table."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError
from .records import Columns, Record, table_records

ROWS_AT_ONCE = 1024  # other columns may hold the photos themselves


def read_parquet(path: Path, given: Columns) -> Iterator[Record]:
    try:
        file = pq.ParquetFile(path)
        rows = (row for batch in file.iter_batches(ROWS_AT_ONCE) for row in batch.to_pylist())
        numbered = ((f"{path}, row {number}", row) for number, row in enumerate(rows, start=1))
        yield from table_records(path, file.schema_arrow.names, numbered, given)
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from error
