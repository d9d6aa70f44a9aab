"""Artefacts on disk: each appears whole or not at all, and states its format version."""

import errno
import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .errors import InputError

FORMAT_VERSION = 1
VERSION_KEY = "simicl_format"


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file to write to, which becomes `path` once the block succeeds.

    Write through it and never by its name: on an SMB share, a lock bars every other descriptor.
    """
    try:
        with _claimed_beside(path) as (temporary, file):
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which renames no open file
                file.close()
            temporary.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write, as on a full disk, names no file
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """As `atomic_file`, for a folder that does not exist yet or is empty.

    Each run has a temporary folder of its own. Of two with one `path`, the later is refused.
    """
    path = path.resolve()
    with _claimed_beside(path) as (claim, _):
        (temporary := _folder_of(claim)).mkdir()
        try:
            yield temporary
            try:
                with suppress(FileNotFoundError):
                    path.rmdir()
                temporary.rename(path)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
                raise InputError(
                    f"{path} was filled while this run worked, perhaps by another run. "
                    "It is left as it is. Name a new or an empty folder."
                ) from error
        finally:
            _remove_folder(temporary)


@contextmanager
def _claimed_beside(path: Path) -> Iterator[tuple[Path, IO[bytes]]]:
    """A new hidden file, which is locked for as long as this process needs it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_writes(path.parent.absolute())
    while True:
        claim = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.partial")
        try:
            with claim.open("wb") as file:
                _lock(file, wait=True)
                if claim.exists():  # or else another run took it for abandoned before the lock
                    yield claim, file
                    return
        finally:
            claim.unlink(missing_ok=True)


@cache
def remove_abandoned_writes(folder: Path) -> None:
    """A writer locks its temporary file, and the lock ends with the process."""
    for claim in folder.glob(f".*.{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError), claim.open("rb+") as opened:
            if _lock(opened, wait=False):
                if sys.platform == "win32":  # where only a file that nobody has open can be renamed
                    opened.close()
                    claim.rename(claim)
                _remove_folder(_folder_of(claim))
                claim.unlink()


def _folder_of(claim: Path) -> Path:
    return claim.with_name(f"{claim.name}.d")


def _remove_folder(folder: Path) -> None:
    with suppress(OSError):  # a copy may hold read-only folders
        for place, _, _ in os.walk(folder):
            Path(place).chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _lock(file: IO[bytes], wait: bool) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(files: Iterable[Path]) -> str:
    """Of their names and contents, wherever they lie."""
    return text_digest("".join(f"{file.name} {file_digest(file)}\n" for file in sorted(files)))


def check_version(path: Path, version: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version}, but this simicl reads version {FORMAT_VERSION}."
        )


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_record(path: Path, content: Mapping[str, Any]) -> None:
    """Write JSON that states its format version."""
    write_json(path, {VERSION_KEY: FORMAT_VERSION, **content})


def read_record(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from error
    check_version(path, content.pop(VERSION_KEY, None))
    return content


def row_last(table: pd.DataFrame) -> pd.DataFrame:
    """`row` follows the other columns, whose positions programs may rely on."""
    return table[sorted(table.columns, key=lambda name: name == "row")]


def write_table(path: Path, frame: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with atomic_file(path) as file:
        pq.write_table(table.replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION)}), file)


def read_table(path: Path) -> pd.DataFrame:
    table = pq.read_table(path)
    version = (table.schema.metadata or {}).get(VERSION_KEY.encode())
    check_version(path, version and version.decode())
    frame: pd.DataFrame = table.to_pandas()
    return frame


def write_rows(path: Path, blocks: Iterable[tuple[Sequence[int], np.ndarray]]) -> None:
    """A .npy file. Each block is some rows with their positions, which together leave no gap.

    It uses plain writes: on a full disk, a writable map dies of SIGBUS.
    """
    with atomic_file(path) as file:

        def write_header(like: np.ndarray, count: int) -> int:
            # NumPy pads a header so that its size does not depend on the count.
            header = np.lib.format.header_data_from_array_1_0(like)
            header |= {"shape": (count, *like.shape[1:]), "fortran_order": False}
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)
            return file.tell()

        header_size = count = 0
        for positions, rows in blocks:
            header_size = header_size or write_header(rows, 0)
            count += len(rows)
            for position, row in zip(positions, rows, strict=True):
                file.seek(header_size + position * row.nbytes)
                file.write(row.tobytes())
        write_header(rows, count)


class DigestCache:
    """Files' SHA-256, computed again only when a file's size or times have changed."""

    def __init__(self, path: Path, digest: Callable[[Path], str] = file_digest) -> None:
        self._path, self._digest = path, digest
        try:
            self._known: dict[str, str] = read_record(path)
        except (OSError, InputError):
            self._known = {}
        self._used: dict[str, str] = {}
        self._saved = dict(self._known) or None

    def of(self, files: Iterable[Path | str]) -> list[str]:
        names, here = list(map(str, files)), os.getcwd()  # noqa: PTH109
        # The change time also moves when a copy keeps the size and modification time. Paths stay
        # strings, which are three times quicker.
        keys = [
            text_digest(f"{name} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}")[:32]
            for name, s in ((os.path.join(here, name), os.stat(name)) for name in names)  # noqa: PTH116, PTH118
        ]
        new = {key: Path(n) for key, n in zip(keys, names, strict=True) if key not in self._known}
        with ThreadPoolExecutor() as pool:
            self._known |= zip(new, pool.map(self._digest, new.values()), strict=True)
        self._used |= {key: self._known[key] for key in keys}
        return [self._known[key] for key in keys]

    def save(self) -> None:
        """It forgets the files that were not asked about, so that it does not grow for ever."""
        if self._used != self._saved:
            write_record(self._path, self._used)
