"""Folders that the store keeps under a hash of what decides them, such as a trained model's."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from .errors import InputError
from .files import atomic_folder, file_digest, read_record, write_bytes, write_record
from .processes import rank
from .store_folder import mark_used, note_name, store_root, take_lease

RUNS = "runs"
INDEX = "stored.json"  # eviction takes single files, so a folder lists what it must hold


def is_stored(key: str) -> bool:
    """Whole and undamaged. It then stays for as long as this process runs."""
    take_lease(store_root())
    folder = store_root() / RUNS / key
    try:
        digests = read_record(folder / INDEX)
        for name in (INDEX, *digests):
            mark_used(folder / name)
        return all(file_digest(folder / name) == digest for name, digest in digests.items())
    except (OSError, InputError):
        return False


def stored_folder(key: str, fill: Callable[[Path], None]) -> Path:
    """Of two jobs that lack the same folder, one fills it while the other waits."""
    folder = store_root() / RUNS / key
    if is_stored(key):
        return folder
    if rank() > 0:  # which works along, and keeps nothing
        with tempfile.TemporaryDirectory() as scratch:
            fill(Path(scratch))
        return folder
    note_name(folder.parent, "trained models and their captions")
    with FileLock(folder.parent / ".locks" / key):
        if not is_stored(key):
            shutil.rmtree(folder, ignore_errors=True)
            with atomic_folder(folder) as new:
                fill(new)
                write_record(new / INDEX, {file.name: file_digest(file) for file in new.iterdir()})
    return folder


def copy_out(folder: Path, target: Path, *but: str) -> None:
    for file in folder.iterdir():
        if file.name not in (INDEX, *but):
            write_bytes(target / file.name, file.read_bytes())
