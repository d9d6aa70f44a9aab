"""JSON Lines with each picture in its line as base64. A JSON list's items count as lines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from ..core.errors import InputError
from ..core.files import atomic_file
from ..pairs.shard_files import BASE64_START, is_json_list, json_spans, picture_in_line
from .cells import Row
from .json_file import parse_line, revised_line
from .records import BYTE_ORDER_MARK, Hints, Revision, Sample
from .tables import INLINE, Columns

LONGEST_LINE = 2**28
LINES_TO_TELL_BY = 100  # records without a photo may come first
BYTES_TO_TELL_BY = 2**21


def _lines(shard: Path, hints: Hints) -> Iterator[tuple[bytes, str, Columns | None, Row]]:
    """Each with its origin, and with its columns and cells unless it is empty."""
    is_list = is_json_list(shard)
    with shard.open("rb") as file:
        lines = iter(lambda: file.readline(LONGEST_LINE), b"")
        items = (_part(file, *span) for span in json_spans(shard)) if is_list else lines
        for number, line in enumerate(items):
            origin = f"{shard}, record [{number}]" if is_list else f"{shard}, line {number + 1}"
            if len(line) >= LONGEST_LINE:
                raise InputError(f"{origin} is longer than the limit of 256 MiB.")
            if not line.removeprefix(BYTE_ORDER_MARK.encode()).strip():
                yield line, origin, None, {}
            elif isinstance(row := parse_line(line, origin, hints), dict):
                yield line, origin, Columns(shard, [*map(str, row)], hints, in_a_shard=True), row
            else:
                raise InputError(f"{origin} is not an object with a photo and a caption.")


def _part(file: IO[bytes], start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def has_base64(file: Path) -> bool:
    with file.open("rb") as opened:
        return bool(BASE64_START.search(opened.read(BYTES_TO_TELL_BY)))


def holds_pictures(file: Path, hints: Hints) -> bool:
    """Whether its first photo is one. What is wrong with any other file, its own reader says."""
    if file.suffix.lower() == ".json" and not has_base64(file):  # or it would be parsed twice
        return False
    try:
        for _, (_, at, columns, row) in zip(
            range(LINES_TO_TELL_BY), _lines(file, hints), strict=False
        ):
            for record in columns.records(row, at) if columns else ():
                if record.image:
                    return record.image == INLINE
    except InputError as error:
        is_no_json = isinstance(error.__cause__, ValueError) and file.suffix.lower() != ".json"
        if is_no_json and has_base64(file):  # or a folder without photos would get the blame
            raise
    return False


def read_samples(shard: Path, hints: Hints) -> Iterator[Sample]:
    for number, (line, origin, columns, row) in enumerate(_lines(shard, hints)):
        if not (records := columns.records(row, origin) if columns else []):
            continue
        named = [record._replace(image=str(number)) for record in records]
        if not records[0].image:
            yield Sample(named, None)
        elif records[0].image == INLINE and (picture := picture_in_line(line)):
            yield Sample(named, picture)
        else:
            yield Sample(named, None, "not the one picture in base64 that its line holds")


def rows_of(shard: Path, hints: Hints) -> Iterator[tuple[Columns, Row]]:
    return ((columns, row) for _, _, columns, row in _lines(shard, hints) if columns)


def write_revised(
    shard: Path, hints: Hints, file: IO[bytes], revisions: Sequence[Revision]
) -> None:
    queue = iter(revisions)
    lines = (
        _changed(line, row, changes)
        for line, _, columns, row in _lines(shard, hints)
        for changes in (columns.revised(row, queue) if columns else [{}])
    )
    _write_like(shard, file, lines)


def write_arranged(
    shard: Path, hints: Hints, output: Path, numbers: Sequence[int], changes: Mapping[int, Row]
) -> None:
    """`numbers` do not count empty lines."""
    both = zip(json_spans(shard), _lines(shard, hints), strict=True)
    spans = [span for span, (_, _, columns, _) in both if columns]

    def line_at(number: int) -> bytes:
        line = _part(source, *spans[number]).removeprefix(BYTE_ORDER_MARK.encode())
        own = changes.get(number)
        return _changed(line, parse_line(line, "", hints), own) if own else line

    with shard.open("rb") as source, atomic_file(output) as file:
        _write_like(shard, file, map(line_at, numbers))


def _changed(line: bytes, row: Row, changes: Row) -> bytes:
    if not changes:
        return line
    return revised_line(line.decode(), row, changes).encode(errors="backslashreplace")


def _write_like(shard: Path, file: IO[bytes], lines: Iterable[bytes]) -> None:
    if not is_json_list(shard):
        ending = b""
        for line in lines:
            file.write(ending + line)
            ending = b"" if line.endswith(b"\n") else b"\n"
        return
    spans = json_spans(shard)
    with shard.open("rb") as source:
        comma = _part(source, spans[0][1], spans[1][0]) if spans[1:] else b","
        file.write(_part(source, 0, spans[0][0]))
        for number, line in enumerate(lines):
            file.write(comma * bool(number) + line)
        file.write(_part(source, spans[-1][1], shard.stat().st_size))
