"""JSON Lines with each picture inside its line as base64, as chat services take them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..core.errors import InputError
from ..pairs.shard_files import picture_in_line
from .cells import Row
from .json_rows import parse_line, revised_line
from .records import BYTE_ORDER_MARK, Hints, Sample
from .tables import INLINE, Columns

LONGEST_LINE = 2**28
LINES_TO_TELL_BY = 100  # records without a photo may come first


def _lines(shard: Path, hints: Hints) -> Iterator[tuple[bytes, str, Columns | None, Row]]:
    """Each with its origin, and with its columns and cells unless it is empty."""
    with shard.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), start=1):
            origin = f"{shard}, line {number}"
            if len(line) == LONGEST_LINE:
                raise InputError(f"{origin} is longer than the limit of 256 MiB.")
            if not line.removeprefix(BYTE_ORDER_MARK.encode()).strip():
                yield line, origin, None, {}
            elif isinstance(row := parse_line(line, origin, hints), dict):
                yield line, origin, Columns(shard, [*map(str, row)], hints), row
            else:
                raise InputError(f"{origin} is not an object with a photo and a caption.")


def holds_pictures(file: Path, hints: Hints) -> bool:
    """Whether its first photo is one. What is wrong with any other file, its own reader says."""
    with suppress(InputError):
        for _, (_, at, columns, row) in zip(
            range(LINES_TO_TELL_BY), _lines(file, hints), strict=False
        ):
            for record in columns.records(row, at) if columns else ():
                if record.image:
                    return record.image == INLINE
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
    shard: Path, hints: Hints, file: IO[bytes], revisions: Sequence[Sequence[str] | None]
) -> None:
    queue = iter(revisions)
    for line, _, columns, row in _lines(shard, hints):
        if columns and (changes := columns.revised(row, queue)) != [{}]:
            line = revised_line(line.decode(), row, changes, "\n").encode(errors="backslashreplace")
        file.write(line)
