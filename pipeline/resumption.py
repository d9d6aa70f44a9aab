"""The checkpoint from which a stopped training goes on."""

import json
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from .compute import rank
from .files import FORMAT_VERSION, VERSION_KEY, write_bytes
from .progress import tell


class Snapshot(NamedTuple):
    tensors: Mapping[str, Mapping[str, Tensor]]  # in named groups, such as a state_dict
    values: dict[str, Any]  # plain JSON


class Checkpoint:
    """`folder` must be named after everything that decides the training's course."""

    def __init__(self, folder: Path, seconds_between: float) -> None:
        self._file = folder / "checkpoint.safetensors"
        self._seconds_between = seconds_between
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
        shutil.rmtree(self._file.parent, ignore_errors=True)
