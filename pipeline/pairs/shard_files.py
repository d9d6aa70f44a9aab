"""Photos inside shards: SHARD.tar/MEMBER, SHARD.parquet/COLUMN/ROW or SHARD.jsonl/LINE.

Rows and lines are counted from 0. An Arrow file is named into as a Parquet file is, and the items
of a JSON list as lines are.
Such a name is a path like any other photo's, so the rest of simicl need not know the difference.
"""

import base64
import bisect
import json
import re
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from ..core.errors import InputError
from .table_files import batches_of, is_arrow, mapped_table
from .tar_files import DAMAGE, MOST_IN_MEMORY, Archive, Member

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
TABLE_ENDINGS = (".parquet", ".arrow")
JSON_ENDINGS = (".jsonl", ".json")
LARGEST_LIST = 2**30  # bytes of a JSON list, which is read whole
# A data: address, or the bare start of a JPEG, a PNG or a WebP.
BASE64_START = re.compile(
    rb"data:[\w\\/.+-]*;base64,|(?=(?:\\?/9j\\?/|iVBORw0KGgo|UklGR)[^.\s\"]{60})"
)
ROWS_AT_ONCE = 100  # of a table with pictures
_AFTER_A_SHARD = re.compile(
    "|".join(
        f"(?<={re.escape(ending)})/" for ending in (*TAR_ENDINGS, *TABLE_ENDINGS, *JSON_ENDINGS)
    ),
    re.IGNORECASE,
)

_reading = threading.Lock()


def is_tar(path: Path) -> bool:
    return path.name.lower().endswith(TAR_ENDINGS)


def version_of(file: Path) -> object:
    return ((stat := file.stat()).st_size, stat.st_mtime_ns) if file.exists() else None


def picture_in(cell: Any) -> bytes | None:
    """Hugging Face keeps the bytes beside a path, and a chat's pictures in a list."""
    cell = next(iter(cell), None) if isinstance(cell, list) else cell
    picture: bytes | None = cell.get("bytes") if isinstance(cell, dict) else cell
    return picture


def picture_in_line(line: bytes) -> bytes | None:
    """Of a line of JSON that holds just one."""
    found = re.findall(rb'"(?:' + BASE64_START.pattern + rb')([^"]*)"', line)
    with suppress(ValueError):
        (text,) = set(found)
        return base64.b64decode(json.loads(b'"' + text + b'"'))
    return None


def is_json_list(shard: Path) -> bool:
    with shard.open("rb") as file:
        return file.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def json_spans(shard: Path) -> list[tuple[int, int]]:
    """Where each line, or each item of a list, starts and ends."""
    return _json_spans(shard, version_of(shard))


def shard_and_member(path: Path) -> tuple[Path, str] | None:
    for slash in _AFTER_A_SHARD.finditer(text := path.as_posix()):
        if (shard := Path(text[: slash.start()])).is_file():
            return shard, text[slash.end() :]
    return None


def shard_of(path: Path) -> str:
    """Empty for a photo that is a file. Work on photos is quickest a shard at a time."""
    return str(place[0]) if (place := shard_and_member(path)) else ""


def read_member(shard: Path, member: str) -> bytes:
    version = version_of(shard)
    try:
        with _reading:
            if is_tar(shard):
                tar, members = _tar(shard, version)
                return tar.read(members[member])
            column, _, row = member.rpartition("/")
            if is_arrow(shard):
                return picture_in(_arrow(shard, version)[column][int(row)].as_py()) or b""
            if shard.suffix.lower() in JSON_ENDINGS:
                start, end = _json_spans(shard, version)[int(row)]
                with shard.open("rb") as file:
                    file.seek(start)
                    return picture_in_line(file.read(end - start)) or b""
            group = bisect.bisect(starts := _row_group_starts(shard, version), int(row)) - 1
            return _row_group(shard, version, group, column).read(int(row) - starts[group])
    except (KeyError, IndexError, ValueError, *DAMAGE) as error:
        raise FileNotFoundError(f"{shard} holds no whole {member}") from error


class _Pictures:
    """Copied from a stream in which one cannot jump, up to any damage."""

    def __init__(self, pictures: Iterable[bytes]) -> None:
        self._file = tempfile.SpooledTemporaryFile(MOST_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []
        with suppress(*DAMAGE):
            for content in pictures:
                self._places.append((self._file.tell(), self._file.write(content)))

    def read(self, number: int) -> bytes:
        start, size = self._places[number]
        self._file.seek(start)
        return self._file.read(size)


@lru_cache(3)
def _tar(shard: Path, version: object) -> tuple[Archive, dict[str, Member]]:
    return (tar := Archive(shard)), {member.name: member for member in tar.members}


@lru_cache(3)
def _arrow(shard: Path, version: object) -> Any:
    return mapped_table(shard)


@lru_cache(3)
def _json_spans(shard: Path, version: object) -> list[tuple[int, int]]:
    if not is_json_list(shard):
        with shard.open("rb") as file:
            return list(pairwise(accumulate(map(len, file), initial=0)))
    if shard.stat().st_size > LARGEST_LIST:
        raise InputError(f"{shard} is larger than the limit of 1 GiB. Save it as JSON Lines.")
    text = shard.read_bytes().decode("latin-1")  # so that positions count bytes
    spans, end, gap = [], text.index("[") + 1, re.compile(r"\s*")
    try:
        while match := gap.match(text, end):
            end, gap = json.JSONDecoder().raw_decode(text, match.end())[1], re.compile(r"\s*,\s*")
            spans.append((match.end(), end))
        if text[end:].strip() != "]":
            raise ValueError(f"its list does not end after item {len(spans)}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shard} is not valid JSON: {error}") from error
    return spans


@lru_cache(3)
def _row_group_starts(shard: Path, version: object) -> list[int]:
    about = pq.read_metadata(shard)
    sizes = (about.row_group(group).num_rows for group in range(about.num_row_groups))
    return list(accumulate(sizes, initial=0))


@lru_cache(3)
def _row_group(shard: Path, version: object, group: int, column: str) -> _Pictures:
    batches = batches_of(shard, ROWS_AT_ONCE, [column], [group])
    return _Pictures(picture_in(c) or b"" for batch in batches for c in batch.column(0).to_pylist())
