"""Photos inside shards: SHARD.tar/MEMBER, or SHARD.parquet/COLUMN/ROW with rows counted from 0.

Such a name is a path like any other photo's, so the rest of simicl need not know the difference.
"""

import bisect
import bz2
import gzip
import lzma
import re
import tarfile
import tempfile
import threading
import weakref
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz")
DAMAGE = (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError, pa.ArrowException)
LARGEST_PHOTO = 2**30
ROWS_AT_ONCE = 100  # of a table with pictures
MOST_IN_MEMORY = 2**26  # of a compressed tar or a row group. More goes to a temporary file
_AFTER_A_SHARD = re.compile(r"(?i)(?<=\.tar)/|(?<=\.tgz)/|(?<=\.tar\.gz)/|(?<=\.parquet)/")

Item = TypeVar("Item")
_reading = threading.Lock()


def is_tar(path: Path) -> bool:
    return path.name.lower().endswith(TAR_ENDINGS)


def is_compressed(tar: tarfile.TarFile) -> bool:
    """Whatever the file's name says."""
    return isinstance(tar.fileobj, gzip.GzipFile | bz2.BZ2File | lzma.LZMAFile)


def tar_members(tar: tarfile.TarFile) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Its files, each with a name of its own. It raises one of DAMAGE where it cannot go on."""
    times = Counter[str]()
    while (member := tar.next()) is not None:
        tar.members.clear()  # type: ignore[attr-defined]
        if member.size > LARGEST_PHOTO:
            raise tarfile.ReadError(f"{member.name} is larger than the limit of 1 GiB")
        if member.isfile():
            parts = member.name.encode(errors="replace").decode().split("/")
            times[name := "/".join(part for part in parts if part not in ("", "."))] += 1
            yield name if times[name] == 1 else f"({times[name]})/{name}", member
    # tarfile takes a cut or spoilt header for the end, where a whole file has only zeros left.
    stream: Any = tar.fileobj
    stream.seek(tar.offset)
    rest = iter(lambda: stream.read(2**20), b"")
    if any(block.strip(b"\0") for block in rest) or stream.tell() < tar.offset + tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it is cut off or spoilt")


def content_of(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    stream: Any = tar.fileobj
    stream.seek(member.offset_data)
    if len(content := bytes(stream.read(member.size))) < member.size:
        raise tarfile.ReadError("it is cut off")
    return content


def open_table(shard: Path) -> pq.ParquetFile:
    """So that a large row group is read a page at a time."""
    return pq.ParquetFile(shard, buffer_size=2**20, pre_buffer=False)


def picture_in(cell: Any) -> bytes | None:
    """Hugging Face keeps the bytes beside a path."""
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
                return _tar_pictures(shard, version).read(member)
            column, _, row = member.rpartition("/")
            group = bisect.bisect(starts := _row_group_starts(shard, version), int(row)) - 1
            return _row_group(shard, version, group, column).read(str(int(row) - starts[group]))
    except (KeyError, IndexError, ValueError, *DAMAGE) as error:
        raise FileNotFoundError(f"{shard} holds no whole {member}") from error


class _Pictures:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.places = file, dict[str, tuple[int, int]]()
        weakref.finalize(self, file.close)

    @classmethod
    def copied(cls, pictures: Iterable[tuple[str, bytes]]) -> "_Pictures":
        """From a stream in which one cannot jump."""
        own = cls(tempfile.SpooledTemporaryFile(MOST_IN_MEMORY))  # noqa: SIM115
        for name, content in pictures:
            own.places[name] = own.file.tell(), own.file.write(content)
        return own

    def read(self, name: str) -> bytes:
        start, size = self.places[name]
        self.file.seek(start)
        return self.file.read(size)


def until_damaged(items: Iterable[Item]) -> Iterator[Item]:
    with suppress(*DAMAGE):
        yield from items


@lru_cache(3)
def _tar_pictures(shard: Path, version: object) -> _Pictures:
    with tarfile.open(shard) as tar:
        if is_compressed(tar):
            contents = ((name, content_of(tar, member)) for name, member in tar_members(tar))
            return _Pictures.copied(until_damaged(contents))
        own = _Pictures(shard.open("rb"))
        own.places = {name: (m.offset_data, m.size) for name, m in until_damaged(tar_members(tar))}
        return own


@lru_cache(3)
def _row_group_starts(shard: Path, version: object) -> list[int]:
    about = pq.read_metadata(shard)
    sizes = (about.row_group(group).num_rows for group in range(about.num_row_groups))
    return list(accumulate(sizes, initial=0))


@lru_cache(3)
def _row_group(shard: Path, version: object, group: int, column: str) -> _Pictures:
    with open_table(shard) as table:
        batches = until_damaged(table.iter_batches(ROWS_AT_ONCE, [group], [column]))
        cells = enumerate(cell for batch in batches for cell in batch.column(0).to_pylist())
        return _Pictures.copied((str(row), picture_in(cell) or b"") for row, cell in cells)
