"""Artefacts on disk: each appears whole or not at all, and states its format version."""

import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, which becomes `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_writes(path.parent.absolute())
    temporary = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex}.partial")
    try:
        with temporary.open("wb") as claim:
            _try_to_lock(claim)
            yield temporary
            os.fsync(claim.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write, as on a full disk, names no file
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """As `atomic_path`, for a folder that does not exist yet or is empty."""
    temporary = path.absolute().with_name(f".{path.name}.partial")
    shutil.rmtree(temporary, ignore_errors=True)  # of a run that was killed
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if path.is_dir():
            path.rmdir()
        temporary.rename(path)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


@cache
def remove_abandoned_writes(folder: Path) -> None:
    """A writer locks its temporary file, and the lock ends with the process."""
    for file in folder.glob(f".*.{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError):
            with file.open("rb+") as opened:
                abandoned = _try_to_lock(opened)
            if abandoned:
                file.unlink()


def _try_to_lock(file: IO[bytes]) -> bool:
    if sys.platform == "win32":  # where an open file cannot be deleted anyway
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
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
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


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
    with atomic_path(path) as temporary:
        pq.write_table(table.replace_schema_metadata({VERSION_KEY: str(FORMAT_VERSION)}), temporary)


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
    with atomic_path(path) as temporary, temporary.open("wb") as file:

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

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._known: dict[str, str] = read_record(path)
        except (OSError, InputError):
            self._known = {}
        self._used: dict[str, str] = {}
        self._saved = dict(self._known) or None

    def of(self, files: Iterable[Path]) -> list[str]:
        files = list(files)
        # The change time also moves when a copy keeps the size and modification time.
        keys = [
            text_digest(f"{file.absolute()} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}")[:32]
            for file, s in ((file, file.stat()) for file in files)
        ]
        new = {key: file for key, file in zip(keys, files, strict=True) if key not in self._known}
        with ThreadPoolExecutor() as pool:
            self._known |= zip(new, pool.map(file_digest, new.values()), strict=True)
        self._used |= {key: self._known[key] for key in keys}
        return [self._known[key] for key in keys]

    def save(self) -> None:
        """It forgets the files that were not asked about, so that it does not grow for ever."""
        if self._used != self._saved:
            write_record(self._path, self._used)
