"""A tar whose members can be read in any order, through links, and whatever its compression."""

import bz2
import gzip
import lzma
import posixpath
import shutil
import tarfile
import tempfile
import weakref
import zlib
from collections import Counter
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from ..core.errors import first_line

DAMAGE = (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError, pa.ArrowException)
LARGEST_PHOTO = 2**30
MOST_IN_MEMORY = 2**26  # of a compressed tar or a row group. More goes to a temporary file
MOST_LINKS = 40  # in a row, as on Linux
_COMPRESSIONS = {gzip.GzipFile: "gz", bz2.BZ2File: "bz2", lzma.LZMAFile: "xz"}


class Member(NamedTuple):
    number: int
    path: str  # without ./ and the like
    name: str  # its path, made unique
    header: tarfile.TarInfo


class Archive:
    def __init__(self, path: Path) -> None:
        self._tar = tarfile.open(path)  # noqa: SIM115
        self._spool = tempfile.SpooledTemporaryFile(MOST_IN_MEMORY)  # noqa: SIM115
        self._spooled: dict[int, int] = {}  # one cannot jump back in a compressed stream
        self.close = weakref.finalize(self, _close, self._tar, self._spool)
        self.compression = _COMPRESSIONS.get(type(self._tar.fileobj), "")
        self.members: list[Member] = []
        self._targets: dict[int, Member] = {}
        self.damage = ""  # why there may be more members, and the last may be cut
        try:
            self._list_members()
        except DAMAGE as error:
            self.damage = first_line(error)

    def _list_members(self) -> None:
        times, latest = Counter[str](), dict[str, Member]()
        try:
            while (header := self._tar.next()) is not None:
                times[path := _plain(header.name)] += 1
                name = path if times[path] == 1 else f"({times[path]})/{path}"
                self.members.append(member := Member(len(self.members), path, name, header))
                if header.islnk() and (target := latest.get(_plain(header.linkname))):
                    self._targets[member.number] = target
                latest[path] = member
                if self.compression and header.isfile() and header.size <= LARGEST_PHOTO:
                    start = self._spool.tell()
                    shutil.copyfileobj(self.stream(member), self._spool)
                    self._spooled[member.number] = start
        finally:
            for link in (member for member in self.members if member.header.issym()):
                path = posixpath.join(posixpath.dirname(link.path), link.header.linkname)
                if target := latest.get(posixpath.normpath(path)):
                    self._targets[link.number] = target
        # tarfile takes a cut or spoilt header for the end, where a whole file has only zeros left.
        stream: Any = self._tar.fileobj
        stream.seek(end := self._tar.offset)
        rest = iter(lambda: stream.read(2**20), b"")
        if any(block.strip(b"\0") for block in rest) or stream.tell() < end + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it is cut off or spoilt")

    def chain(self, member: Member) -> list[Member]:
        """The member, and those that its links lead through. The last has the content, if any."""
        chain = [member]
        while len(chain) < MOST_LINKS and (target := self._targets.get(chain[-1].number)):
            chain.append(target)
        return chain

    def obstacle(self, member: Member) -> str:
        """Why it cannot be read, if so."""
        if not (header := self.chain(member)[-1].header).isfile():
            return f"a link to {header.linkname or header.name}, which is no file in the tar"
        return "larger than the limit of 1 GiB" if header.size > LARGEST_PHOTO else ""

    def read(self, member: Member) -> bytes:
        if obstacle := self.obstacle(member):
            raise tarfile.ReadError(f"{member.path} is {obstacle}")
        target = self.chain(member)[-1]
        return self.stream(target).read(target.header.size)

    def stream(self, file: Member) -> IO[bytes]:
        """At the start of its content. It may go on past its end."""
        if file.number in self._spooled:
            self._spool.seek(self._spooled[file.number])
            return self._spool
        stream = self._tar.extractfile(file.header)
        assert stream
        return stream


def _plain(name: str) -> str:
    parts = name.encode(errors="replace").decode().split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def _close(*files: Any) -> None:
    for file in files:
        file.close()
