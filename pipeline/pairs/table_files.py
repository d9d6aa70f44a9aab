"""A Parquet or Arrow file's rows in bounded batches. A small file may unpack to a vast table."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..core.errors import InputError

BYTES_AT_ONCE = 2**26
LARGEST_ROW = 2**28  # of one column, on average over a row group
MOST_REPEATED = 2**30  # bytes that one large cell may come to in a row group
LARGE_CELL = 2**16


def is_arrow(path: Path) -> bool:
    return path.suffix.lower() == ".arrow"


def mapped_table(path: Path) -> pa.Table:
    """An Arrow stream, as `datasets` saves it. Its cells stay on the disk."""
    return pa.ipc.open_stream(pa.memory_map(str(path))).read_all()


def schema_of(path: Path) -> pa.Schema:
    return mapped_table(path).schema if is_arrow(path) else pq.read_schema(path)


def open_table(path: Path, dictionaries: Sequence[str] | None = None) -> pq.ParquetFile:
    """So that a large row group is read a page at a time."""
    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, read_dictionary=dictionaries)


def batches_of(
    path: Path,
    most_rows: int,
    columns: Sequence[str] | None = None,
    groups: Sequence[int] | None = None,
) -> Iterator[pa.RecordBatch]:
    if is_arrow(path):
        whole = mapped_table(path)
        yield from (whole if columns is None else whole.select(columns)).to_batches(most_rows)
        return
    try:
        with open_table(path) as table:
            for group in range(table.num_row_groups) if groups is None else groups:
                if (about := table.metadata.row_group(group)).num_rows:
                    size = _row_size(path, about, group, columns)
                    rows = min(most_rows, max(1, BYTES_AT_ONCE // size))
                    yield from table.iter_batches(rows, [group], columns, use_threads=False)
    except MemoryError as error:
        raise InputError(
            f"{path} has a cell or a page that is too large for the memory."
        ) from error


def _row_size(
    path: Path, about: pq.RowGroupMetaData, group: int, columns: Sequence[str] | None
) -> int:
    """An estimate of a row's bytes once it is unpacked."""
    total = 1
    for chunk in map(about.column, range(about.num_columns)):
        name, stored = chunk.path_in_schema, chunk.total_uncompressed_size
        if columns is not None and not any(f"{name}.".startswith(f"{own}.") for own in columns):
            continue
        cell = 8 + stored // max(1, chunk.num_values)
        is_text = chunk.physical_type == "BYTE_ARRAY"
        if is_text and chunk.has_dictionary_page and stored * chunk.num_values > BYTES_AT_ONCE:
            sizes = _dictionary_sizes(path, group, name) if stored < MOST_REPEATED else [cell]
            cell = max(cell, *sizes, 0)
            unpacked = sum(sizes) // max(1, len(sizes)) * chunk.num_values
            if cell > LARGE_CELL and unpacked > max(MOST_REPEATED, 20 * stored):
                raise InputError(
                    f"{path}: the column {name} repeats a cell of {cell:,} bytes, and would come "
                    "to more than the limit of 1 GiB in one row group."
                )
        if (size := cell * chunk.num_values // about.num_rows) > LARGEST_ROW:
            raise InputError(f"{path}: the column {name} has over the limit of 256 MiB in a row.")
        total += size
    return total


def _dictionary_sizes(path: Path, group: int, name: str) -> list[int]:
    """A column's dictionary holds each value once. It comes whole with the first row."""
    with open_table(path, [name]) as table:
        cells = next(table.iter_batches(1, [group], [name])).column(0)
    while pa.types.is_nested(cells.type):
        cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
    if not pa.types.is_dictionary(cells.type):
        return []
    return list(pc.binary_length(cells.dictionary.cast(pa.large_binary())).to_pylist())
