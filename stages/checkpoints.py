"""Name a stage's checkpoint after its inputs, so that no other run's is ever taken for it."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import torch

from pipeline.compute import world_size
from pipeline.files import files_digest
from pipeline.hardware import best_device, has_native_bf16
from pipeline.resumption import Checkpoint

from .workspace import CHECKPOINTS, compute_settings


def checkpoint_for(settings: object, files: Iterable[Path]) -> Checkpoint:
    """Call it once the stage has imported the code that trains."""
    code = [
        Path(str(module.__file__))
        for name, module in list(sys.modules.items())
        if name.startswith(("pipeline.", "stages.", "__main__"))
    ]
    device = best_device()
    arithmetic = [torch.__version__, device.type, has_native_bf16(device), world_size()]
    inputs = [repr(settings), files_digest(files), files_digest(code), arithmetic]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]
    # A queued experiment runs in a folder that is deleted afterwards. DVC_ROOT outlasts it.
    folder = Path(os.environ.get("DVC_ROOT", ""), CHECKPOINTS, key)
    return Checkpoint(folder, compute_settings().checkpoint_seconds)
