"""The checkpoint from which a stopped training goes on."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ..core.files import FORMAT_VERSION, VERSION_KEY, text_digest, write_bytes
from ..core.hardware import best_device, has_native_bf16
from ..core.params import main_workspace
from ..core.processes import rank, world_size
from ..core.progress import tell
from .distributed import of_the_first_rank

FOLDER = "data/checkpoints"  # which is no stage's output, and outlasts a queued experiment


class Snapshot(NamedTuple):
    tensors: Mapping[str, Mapping[str, Tensor]]  # in named groups, such as a state_dict
    values: dict[str, Any]  # plain JSON


@contextmanager
def checkpoints(key: str, seconds_between: float) -> Iterator[Callable[[], "Checkpoint"]]:
    """Yields a call that makes the checkpoint of the run's next training. They go once it ends."""
    device, files = best_device(), list[Path]()
    arithmetic = [torch.__version__, device.type, has_native_bf16(device), world_size()]

    def following() -> Checkpoint:
        name = text_digest(json.dumps([key, len(files), arithmetic]))[:32]
        files.append(main_workspace() / FOLDER / f"{name}.safetensors")
        return Checkpoint(files[-1], seconds_between)

    yield following
    for file in files if rank() == 0 else ():
        file.unlink(missing_ok=True)


class Checkpoint:
    """Only the first rank reads and writes it."""

    def __init__(self, file: Path, seconds_between: float) -> None:
        self._file, self._seconds_between = file, seconds_between
        self._saved_at = time.monotonic()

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
