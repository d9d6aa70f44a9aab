"""A Parquet table."""

import json
import mmap
import shutil
import tempfile
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, groupby, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import InputError, first_line
from ..core.files import atomic_file
from ..pairs.shard_files import version_of
from ..pairs.table_files import batches_of, is_arrow, open_table, schema_of
from .cells import Row
from .records import Document, Hints, Revision, RevisionQueue, Revisions, check_unchanged
from .tables import Columns, chosen_rows, read_table_rows

ROWS_AT_ONCE = 1024
BYTES_IN_A_GROUP = 2**26

Kept = list[tuple[int, Row]]  # a batch's rows by number, each with the cells that differ


def read_parquet(path: Path, hints: Hints) -> Document:
    def write(output: Path, queue: RevisionQueue) -> None:
        check_unchanged(path, version)
        revisions = list(islice(queue, len(records)))
        queue = iter(revisions)

        def revised(batch: pa.RecordBatch) -> Kept:
            rows = enumerate(batch.select(used).to_pylist())
            return [(n, own) for n, row in rows for own in columns.revised(row, queue)]

        batches = ((batch, revised(batch)) for batch in batches_of(path, ROWS_AT_ONCE))
        with atomic_file(output) as file:
            write_like(path, file, batches, revisions)

    def arrange(output: Path, wanted: Sequence[int], revisions: Revisions) -> None:
        check_unchanged(path, version)
        chosen = [*chosen_rows(starts, wanted, revisions)]
        numbers = sorted(revised := {number: queue for number, queue in chosen if queue})
        rows = zip(numbers, rows_at(path, numbers), strict=True)
        changes = {number: columns.revised(row, revised[number])[0] for number, row in rows}
        write_arranged([path], output, [number for number, _ in chosen], changes)

    try:
        version, names = version_of(path), pq.read_schema(path).names
        columns = Columns(path, names, hints)
        used = [name for name in names if name in columns.used]
        rows = (row for batch in batches_of(path, ROWS_AT_ONCE, used) for row in batch.to_pylist())
        named = ((f"{path}, row {number}", row) for number, row in enumerate(rows, start=1))
        records, cells, starts = read_table_rows(lambda _: columns, named, partial(rows_at, path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a whole Parquet file: {first_line(error)}") from error
    return Document(
        records, [path], write, columns=columns.names, other_cells=cells, arrange=arrange
    )


def rows_at(path: Path, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
    """The numbers must not fall."""
    names = pq.read_schema(path).names
    batches, start, batch = batches_of(path, ROWS_AT_ONCE), 0, pa.record_batch({})
    for number in numbers:
        while number >= start + len(batch):
            start, batch = start + len(batch), next(batches)
        yield {name: batch[name][number - start].as_py() for name in names}


def write_like(
    source: Path,
    file: IO[bytes],
    batches: Iterable[tuple[pa.RecordBatch, Kept]],
    revisions: Sequence[Revision],
) -> None:
    """With the source's types, compression and footer. `batches` is read only if need be."""
    if all(revision is None for revision in revisions):
        with source.open("rb") as unchanged:
            shutil.copyfileobj(unchanged, file)
        return
    if is_arrow(source):
        with pa.ipc.new_stream(file, schema_of(source)) as stream:
            for batch, kept in (both for both in batches if both[1]):
                stream.write_batch(_with_changes(batch, kept))
        return
    with open_table(source) as table:
        schema, about = table.schema_arrow, table.metadata
    footer = {key: v for key, v in (about.metadata or {}).items() if key != b"ARROW:schema"}
    rows_move = any(revision is not None and len(revision) != 1 for revision in revisions)
    if index := _range_index(schema, about.num_rows) if rows_move else None:
        schema = _with_index_column(schema)
    codec = about.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
    with pq.ParquetWriter(file, schema, compression=codec.removesuffix("_RAW")) as writer:
        start = 0
        for batch, kept in batches:
            if index:
                labels = pa.array(index[start : start + len(batch)], pa.int64())
                batch = pa.record_batch([*batch.columns, labels], schema=schema)
            start += len(batch)
            if kept:
                writer.write_batch(_with_changes(batch, kept))
        writer.add_key_value_metadata(footer | (schema.metadata or {}))


def write_arranged(
    sources: Sequence[Path], output: Path, numbers: Sequence[int], changes: Mapping[int, Row]
) -> None:
    """Rows are numbered through all `sources`. They wait on the disk, as they may hold pictures."""
    schema = schema_of(sources[0])
    if odd := [source for source in sources if not schema_of(source).equals(schema)]:
        raise InputError(f"{odd[0]} and {sources[0]} have different columns, so no file fits both.")
    is_alone = not (sources[1:] or is_arrow(sources[0]))
    if index := _range_index(schema, pq.read_metadata(sources[0]).num_rows) if is_alone else None:
        schema = _with_index_column(schema)
    with atomic_file(output) as file, tempfile.TemporaryFile(dir=output.parent) as spool:
        with pa.ipc.new_stream(spool, schema) as stream:
            start = 0
            for batch in (own for source in sources for own in batches_of(source, ROWS_AT_ONCE)):
                ids = [pa.array(index[start : start + len(batch)], pa.int64())] if index else []
                stream.write_batch(pa.record_batch([*batch.columns, *ids], schema=schema))
                start += len(batch)
        spool.flush()
        batches = [*pa.ipc.open_stream(mmap.mmap(spool.fileno(), 0, access=mmap.ACCESS_READ))]
        starts = [*accumulate(map(len, batches), initial=0)]
        step = min(16 * ROWS_AT_ONCE, max(1, BYTES_IN_A_GROUP * start // spool.tell()))
        with pq.ParquetWriter(file, schema) as writer:
            for first in range(0, len(numbers), step):
                own = numbers[first : first + step]
                places = ((bisect(starts, number) - 1, number) for number in own)
                group = pa.concat_batches([batches[b].slice(n - starts[b], 1) for b, n in places])
                kept: Kept = [(at, changes.get(number, {})) for at, number in enumerate(own)]
                writer.write_batch(_with_changes(group, kept))


def _with_changes(batch: pa.RecordBatch, kept: Kept) -> pa.RecordBatch:
    # By slices, since `take` lacks some types, such as string_view.
    runs = [[*run] for _, run in groupby(enumerate(kept), lambda item: item[1][0] - item[0])]
    batch = pa.concat_batches([batch.slice(run[0][1][0], len(run)) for run in runs])
    for name in {name for _, own in kept for name in own} & set(batch.schema.names):
        before = zip(kept, batch.column(name).to_pylist(), strict=True)
        field, cells = batch.schema.field(name), [own.get(name, cell) for (_, own), cell in before]
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        try:
            column = pa.array(cells, kind).cast(field.type)
        except pa.ArrowException as error:
            raise InputError(f"The column {name}, of {kind}, cannot take a new caption.") from error
        batch = batch.set_column(batch.schema.get_field_index(name), field, column)
    return batch


def _range_index(schema: pa.Schema, length: int) -> range | None:
    """pandas stores evenly spaced ids as three numbers, which no longer hold once a row goes."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            index = range(start, stop, step)
            is_plain = name is None and index == range(length)  # mere positions, and no ids
            return None if is_plain or len(index) != length else index
    return None


def _with_index_column(schema: pa.Schema) -> pa.Schema:
    about = schema.pandas_metadata
    name = about["index_columns"][0]["name"]
    field = name if isinstance(name, str) and name not in schema.names else "__index_level_0__"
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["index_columns"] = [field]
    about["columns"].append({"name": name, "field_name": field, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(about).encode()}
    return schema.append(pa.field(field, pa.int64())).with_metadata(metadata)
