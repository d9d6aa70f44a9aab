"""The keys and values that a frozen language model makes of a photo and its request.

They take 1.8 MB a photo in SmolVLM-256M, so only some of them may fit in the store.
"""

import hashlib
import shutil
from collections.abc import Sequence

import numpy as np
import torch

from ..core.hardware import to_device
from ..core.store_folder import store_root, take_lease
from .cached_vlm import CachedVlm
from .store_shards import Shards
from .vlm import prompt_cache

SHARE_OF_DISK = 0.1  # of the space that would be free without them
NAME = "keys_values"


class PhotoKeys:
    def __init__(self, base: CachedVlm) -> None:
        self._model, self._shards = base.vlm.model, Shards(folder := base.home / "keys")
        take_lease(store_root())
        folder.mkdir(parents=True, exist_ok=True)
        used = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
        self._room = SHARE_OF_DISK * (shutil.disk_usage(folder).free + used) - used

    def of(self, prompt: Sequence[int], image_tokens: np.ndarray, keep: bool) -> torch.Tensor:
        """(layers, 2, photos, heads, prompt, width). What is missing is computed."""
        text = np.array(prompt).tobytes()
        names = [hashlib.sha256(text + own.tobytes()).hexdigest() for own in image_tokens]
        self._shards.missing(names)  # which finds what other processes have added
        blocks = self._shards.blocks(names, NAME)
        found = {names[positions[0]]: rows[0] for positions, rows in blocks}
        if missing := {name: at for at, name in enumerate(names) if name not in found}:
            computed = self._computed(prompt, image_tokens[list(missing.values())])
            for name, own in zip(missing, computed, strict=True):
                found[name] = own
                if keep and own.nbytes <= self._room:
                    self._shards.add([name], {NAME: own[None]})  # alone, to be read in any order
                    self._room -= own.nbytes
        stacked = np.stack([found[name] for name in names], 2)
        return to_device(stacked, self._model.device).to(self._model.dtype)

    @torch.no_grad()
    def _computed(self, prompt: Sequence[int], image_tokens: np.ndarray) -> np.ndarray:
        """Rounded as the store has them, so that no result depends on what it holds."""
        cache = prompt_cache(self._model, prompt, image_tokens)
        layers = [torch.stack([layer.keys, layer.values], 1) for layer in cache.layers]
        return torch.stack(layers, 1).half().cpu().numpy()
