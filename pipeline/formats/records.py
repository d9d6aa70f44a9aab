"""What every format is read into, and how a file's text is read."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate, count, groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..core.errors import InputError, bullet_list
from ..core.files import atomic_file
from ..pairs.shard_files import version_of
from ..pairs.source import Inspection
from .photo_names import PhotoIndex

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LARGEST_FILE = 2**30
LONGEST_CAPTION = 10_000
COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
BYTE_ORDER_MARK = "\ufeff"

# By a pair's row, the captions that take its place: none drops it. Other pairs stay as they are.
Revisions = Mapping[int, Sequence[str]]
# The same for one pair, with None if it stays, and for each pair in turn.
Revision = Sequence[str] | None
RevisionQueue = Iterator[Revision]
# Writes a new file with the line or table row that holds each of these records, in this order.
Arrange = Callable[[Path, Sequence[int], Revisions], None]
# For each of some rows, its other cells by column name, as text: all but the photo and the caption.
OtherCells = Callable[[Collection[int]], Mapping[int, Mapping[str, str]]]

# Records that are no pair of one photo and its caption. They are counted, and written back.
ANSWER, TEXT_ONLY, SEVERAL_PHOTOS = "answer", "text-only", "several-photos"
NO_PAIRS = {
    ANSWER: "answer(s) to a question that does not ask for a description",
    TEXT_ONLY: "answer(s) in records without a photo",
    SEVERAL_PHOTOS: "text(s) in records with several photos",
}


class Record(NamedTuple):
    """A pair as the file has it. Its position among the file's records is its `row`."""

    image: str
    caption: str
    origin: str  # for messages
    split: str = ""
    group: str = ""
    id: str = ""  # the photo's number, where the file has one
    flag: str = ""  # why the file itself does not count it
    no_pair: str = ""  # ANSWER, TEXT_ONLY or SEVERAL_PHOTOS
    whole: str = ""  # records that share it may be parts of one text, so none goes alone
    labels: str = ""  # the cells that may give `split` and `group`, from `label_cells`


class Sample(NamedTuple):
    """A shard's picture with its captions. Each record's `image` is its name within the shard."""

    records: Sequence[Record]
    picture: bytes | None
    cause: str = ""  # why a picture that is there cannot be had


@dataclass(frozen=True)
class Document:
    records: Sequence[Record]
    files: Sequence[Path]
    write: Callable[[Path, RevisionQueue], None]  # a revised copy, in the same format
    notes: Sequence[str] = ()  # what was there, but gave no record
    problems: Sequence[str] = ()  # which make the pairs unreliable, but not the captions by id
    inspection: Inspection | None = None  # of the photos, where the files hold those too
    damaged: Sequence[str] = ()  # shards that could not be read to their end
    columns: Sequence[str] = ()  # the photo's and the caption's, where they have names
    other_cells: OtherCells = lambda rows: {row: {} for row in rows}
    side_files: Sequence[Path] = ()  # further inputs, which `write` copies
    arrange: Arrange | None = None  # where the format has an order, and an entry may repeat
    grouped_by: str = ""  # such as "the column 'patient'"
    label_notes: Sequence[str] = ()  # how the splits and the groups were found

    def refuse_problems(self) -> None:
        if self.problems:
            listed = bullet_list(self.problems)
            raise InputError(f"{self.files[0]} has {len(self.problems)} bad record(s):{listed}")


@dataclass(frozen=True)
class Hints:
    """What a reader knows beside the file. Columns that the user did not name are recognised."""

    image_column: str | None = None
    caption_column: str | None = None
    group_column: str | None = None
    photos: PhotoIndex | None = None
    is_known: Callable[[str], bool] = lambda name: False  # as a photo, where there is no folder
    # Names the columns once a table's own are known, where they are not those of a caption file.
    choose: Callable[["Hints", Sequence[str]], "Hints"] = lambda hints, names: hints
    longest: int = LONGEST_CAPTION


def queue_of(revisions: Revisions) -> RevisionQueue:
    return map(revisions.get, count())


def flag_notes(records: Sequence[Record]) -> list[str]:
    flags = Counter(record.flag for record in records if record.flag and record.caption)
    return [f"Left out {n} caption(s) that the file marks {flag}." for flag, n in flags.items()]


def no_pair_notes(kinds: Iterable[str]) -> list[str]:
    counts = Counter(kind for kind in kinds if kind in NO_PAIRS)
    return [f"Passed over {count} {NO_PAIRS[kind]}." for kind, count in counts.items()]


def joined_cells(parts: Sequence[tuple[int, OtherCells]]) -> OtherCells:
    """Of files whose records follow each other. Each is given with its number of records."""
    starts = list(accumulate((count for count, _ in parts), initial=0))

    def other_cells(rows: Collection[int]) -> dict[int, Mapping[str, str]]:
        return {
            starts[part] + row: cells
            for part, own in groupby(sorted(rows), lambda row: bisect(starts, row) - 1)
            for row, cells in parts[part][1]([row - starts[part] for row in own]).items()
        }

    return other_cells


def check_size(file: Path) -> None:
    if file.stat().st_size > LARGEST_FILE:
        raise InputError(f"{file} is larger than the limit of 1 GiB. Split it into parts.")


def kind_of(path: Path) -> str:
    """Its ending, before that of any compression."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def content_of(path: Path) -> bytes:
    check_size(path)
    if not (compression := COMPRESSIONS.get(path.suffix.lower())):
        return path.read_bytes()
    try:
        with compression.open(path) as file:
            # Measured first, so that a small file that unpacks to a vast one takes no memory.
            file.seek(LARGEST_FILE)
            if file.read(1):
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB. Split it.")
            file.seek(0)
            return bytes(file.read())
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(f"{path} cannot be unpacked: {error}") from error


def save(path: Path, parts: Iterable[str | bytes]) -> None:
    """Compressed as its name says. The parts may be more than memory should hold."""
    compression = COMPRESSIONS.get(path.suffix.lower())
    with (
        atomic_file(path) as file,
        _packing(file, compression) if compression else nullcontext(file) as stream,
    ):
        for part in parts:  # the escape is JSON's own for half an emoji
            stream.write(part.encode(errors="backslashreplace") if isinstance(part, str) else part)


def _packing(file: IO[bytes], compression: Any) -> Any:
    """gzip would otherwise record the temporary file's name."""
    if compression is gzip:
        return gzip.GzipFile("", "wb", fileobj=file)
    return compression.open(file, "wb")


def check_unchanged(file: Path, version: object) -> None:
    """Of a file that is read again to be written."""
    if version_of(file) != version:
        raise InputError(f"{file} changed after it was read. Run the whole command again.")


def check_record(record: Record, longest: int = LONGEST_CAPTION) -> None:
    if len(record.caption) > longest:
        raise InputError(
            f"{record.origin}: the caption has {len(record.caption):,} characters, "
            f"and the limit is {longest:,}."
        )
    try:
        (record.image + record.caption + record.group).encode()
    except UnicodeEncodeError as error:  # JSON can spell half an emoji
        raise InputError(f"{record.origin}: the text holds half of a Unicode character.") from error


def read_lines(path: Path) -> tuple[str, list[str]]:
    """The file's byte-order mark, if it has one, and its lines with their own endings."""
    content = content_of(path)
    try:
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="").readlines()
    except UnicodeDecodeError as error:
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from error
    if lines and lines[0].startswith(BYTE_ORDER_MARK):
        return BYTE_ORDER_MARK, [lines[0][1:], *lines[1:]]
    return "", lines


def in_place_of(line: str, texts: Sequence[str], first_line: str) -> str:
    """`texts` as lines that end as `line` does. A file's last line may have no ending."""
    ending, usual = (own[len(own.rstrip("\r\n")) :] for own in (line, first_line))
    return (ending or usual or "\n").join(texts) + ending if texts else ""


def with_endings(lines: Iterable[str], first_line: str) -> Iterator[str]:
    """A file's last line gains one where it is no longer the last."""
    ending, lacking = first_line[len(first_line.rstrip("\r\n")) :] or "\n", ""
    for line in lines:
        yield lacking + line
        lacking = "" if line.endswith(("\r", "\n")) else ending


def on_one_line(caption: str) -> str:
    return " ".join(caption.split())
