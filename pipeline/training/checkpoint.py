"""The checkpoint from which a stopped training goes on."""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..core.files import FORMAT_VERSION, VERSION_KEY, files_digest, text_digest, write_bytes
from ..core.hardware import best_device, has_native_bf16
from ..core.processes import rank, world_size
from ..core.progress import tell
from .distributed import of_the_first_rank


class Snapshot(NamedTuple):
    tensors: Mapping[str, Mapping[str, Tensor]]  # in named groups, such as a state_dict
    values: dict[str, Any]  # plain JSON


def run_key(part: str, files: Iterable[Path]) -> str:
    """A hash of all that decides a training run: `files` are its data and its stage's record."""
    device = best_device()
    arithmetic = [torch.__version__, device.type, has_native_bf16(device), world_size()]
    return text_digest(json.dumps([part, files_digest(files), arithmetic]))[:32]


class Checkpoint:
    """Of the run `key`. Parallel experiments with the same key each lock one of their own."""

    def __init__(self, folder: Path, key: str, seconds_between: float) -> None:
        self._seconds_between = seconds_between
        self._saved_at = time.monotonic()
        if rank() > 0:  # which neither reads nor writes it
            return
        folder.mkdir(parents=True, exist_ok=True)
        for slot in count():
            self._file = folder / f"{key}-{slot}.safetensors"
            self._lock = FileLock(self._file.with_suffix(".lock"), blocking=False)
            with suppress(Timeout):
                self._lock.acquire()
                return

    def is_due(self) -> bool:
        return rank() == 0 and time.monotonic() - self._saved_at >= self._seconds_between

    def save(self, snapshot: Snapshot) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().to("cpu", copy=True)
            for group, tensors in snapshot.tensors.items()
            for name, tensor in tensors.items()
        }
        metadata = {VERSION_KEY: str(FORMAT_VERSION), "values": json.dumps(snapshot.values)}
        write_bytes(self._file, save(flat, metadata))
        self._saved_at = time.monotonic()

    def load(self) -> Snapshot | None:
        return of_the_first_rank(self._read() if rank() == 0 else None)

    def _read(self) -> Snapshot | None:
        tensors: dict[str, dict[str, Tensor]] = {}
        try:
            with safe_open(self._file, "pt") as opened:
                for key in opened.offset_keys():
                    group, _, name = key.partition("/")
                    tensors.setdefault(group, {})[name] = opened.get_tensor(key).clone()
                return Snapshot(tensors, json.loads(opened.metadata()["values"]))
        except FileNotFoundError:
            return None
        except SafetensorError as error:
            tell(f"Warning: ignoring the damaged checkpoint {self._file}: {error}")
            return None

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
        with suppress(OSError):  # Windows deletes no open file
            Path(self._lock.lock_file).unlink()
        self._lock.release()
