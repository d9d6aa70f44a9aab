"""The store as a folder: where it is, how large its parts are, and how room is made in it.

A file's modification time says when it was last used. Each running job holds a lease, and what was
used since the oldest lease began is not evicted. Anything older that a job needs is computed again.
"""

import atexit
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock, Timeout

from .files import FORMAT_VERSION, write_text

CACHE_VARIABLE = "SIMICL_CACHE"
LEASES = ".leases"
NAME_FILE = "name.txt"
ENTRY_SUFFIXES = (".safetensors", ".parquet", ".json")


class Entry(NamedTuple):
    used: int  # in nanoseconds
    size: int
    file: Path


def store_root() -> Path:
    cache = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("simicl")
    return Path(cache).expanduser() / f"embeddings-v{FORMAT_VERSION}"


def mark_used(file: Path) -> None:
    with suppress(OSError):  # as in a store that may only be read
        os.utime(file)


def note_name(home: Path, name: str) -> None:
    """A model's folder is named after a hash, which tells a user nothing."""
    if not (home / NAME_FILE).exists():
        with suppress(OSError):
            write_text(home / NAME_FILE, name)


def name_of(home: Path) -> str:
    file = home / NAME_FILE
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else home.name


@cache
def take_lease(root: Path) -> None:
    """Until this process ends."""
    lock = FileLock(root / LEASES / uuid.uuid4().hex, thread_local=False)

    def give_back() -> None:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()

    with suppress(OSError):
        (root / LEASES).mkdir(parents=True, exist_ok=True)
        lock.acquire()
        mark_used(Path(lock.lock_file))
        # Taking a lock may touch its file, so the start is kept in a name.
        started = Path(lock.lock_file).stat().st_mtime_ns
        Path(f"{lock.lock_file}.{started}").touch()
        atexit.register(Path(f"{lock.lock_file}.{started}").unlink, missing_ok=True)
        atexit.register(give_back)


def _starts_of_running_jobs(root: Path) -> Iterator[int]:
    for start in (root / LEASES).glob("*.[0-9]*"):
        try:
            with FileLock(start.with_suffix(""), blocking=False):
                start.unlink(missing_ok=True)  # of a job that was killed
            start.with_suffix("").unlink(missing_ok=True)
        except Timeout:
            yield int(start.suffix[1:])


def entries(root: Path) -> list[Entry]:
    """MODEL/KIND/FILE, the least recently used first."""
    found = []
    for file in root.glob("[!.]*/*/[!.]*"):
        with suppress(FileNotFoundError):
            if file.suffix in ENTRY_SUFFIXES:
                found.append(Entry((stat := file.stat()).st_mtime_ns, stat.st_size, file))
    return sorted(found)


def evict(root: Path, limit: int) -> int:
    """Down to `limit` bytes, as far as running jobs allow. Returns the bytes that were freed."""
    held = entries(root)
    in_use_since = min(_starts_of_running_jobs(root), default=None)
    excess, freed = sum(entry.size for entry in held) - limit, 0
    for entry in held:
        if freed >= excess or (in_use_since is not None and entry.used >= in_use_since):
            break
        with suppress(FileNotFoundError):
            if entry.file.stat().st_mtime_ns == entry.used:
                entry.file.unlink()
                freed += entry.size
    return freed
