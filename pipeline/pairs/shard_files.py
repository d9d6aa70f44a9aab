"""Photos inside shards: SHARD.tar/MEMBER, or SHARD.parquet/COLUMN/ROW with rows counted from 0.

Such a name is a path like any other photo's, so the rest of simicl need not know the difference.
"""

import bisect
import re
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from .parquet_batches import batches_of
from .tar_files import DAMAGE, MOST_IN_MEMORY, Archive, Member
from .tar_files import LARGEST_PHOTO as LARGEST_PHOTO

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
ROWS_AT_ONCE = 100  # of a table with pictures
_AFTER_A_SHARD = re.compile(
    "|".join(f"(?<={re.escape(ending)})/" for ending in (*TAR_ENDINGS, ".parquet")), re.IGNORECASE
)

_reading = threading.Lock()


def is_tar(path: Path) -> bool:
    return path.name.lower().endswith(TAR_ENDINGS)


def picture_in(cell: Any) -> bytes | None:
    """Hugging Face keeps the bytes beside a path, and a chat's pictures in a list."""
    cell = next(iter(cell), None) if isinstance(cell, list) else cell
    picture: bytes | None = cell.get("bytes") if isinstance(cell, dict) else cell
    return picture


def shard_and_member(path: Path) -> tuple[Path, str] | None:
    for slash in _AFTER_A_SHARD.finditer(text := path.as_posix()):
        if (shard := Path(text[: slash.start()])).is_file():
            return shard, text[slash.end() :]
    return None


def shard_of(path: Path) -> str:
    """Empty for a photo that is a file. Work on photos is quickest a shard at a time."""
    return str(place[0]) if (place := shard_and_member(path)) else ""


def read_member(shard: Path, member: str) -> bytes:
    version = (stat := shard.stat()).st_size, stat.st_mtime_ns
    try:
        with _reading:
            if is_tar(shard):
                tar, members = _tar(shard, version)
                return tar.read(members[member])
            column, _, row = member.rpartition("/")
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
def _row_group_starts(shard: Path, version: object) -> list[int]:
    about = pq.read_metadata(shard)
    sizes = (about.row_group(group).num_rows for group in range(about.num_row_groups))
    return list(accumulate(sizes, initial=0))


@lru_cache(3)
def _row_group(shard: Path, version: object, group: int, column: str) -> _Pictures:
    batches = batches_of(shard, ROWS_AT_ONCE, [column], [group])
    return _Pictures(picture_in(c) or b"" for batch in batches for c in batch.column(0).to_pylist())
