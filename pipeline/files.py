"""Artefacts on disk: each appears whole or not at all, and states its format version."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write, as on a full disk, names no file
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(files: Iterable[Path]) -> str:
    """Of their names and contents, wherever they lie."""
    listing = "".join(f"{file.name} {file_digest(file)}\n" for file in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()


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
