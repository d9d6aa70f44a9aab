"""What an encoder offers, and the kinds of checkpoint that can be loaded as one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL.Image import Image

from ..errors import InputError

Arrays = dict[str, np.ndarray]
Config = dict[str, Any]


class Encoder(Protocol):
    def embed_photos(self, photos: Sequence[Image]) -> Arrays:
        """`pooled` (photos, width) and `patches` (photos, rows, columns, width)."""

    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        """`pooled` (captions, width), in the space of the photos' pooled vectors."""


@dataclass(frozen=True)
class Family:
    load: Callable[[Path], Encoder]
    patches_per_side: Callable[[Config], int]


def _load_siglip(folder: Path) -> Encoder:
    from .siglip import Siglip  # seconds of imports, which a full store never needs

    return Siglip(folder)


def _siglip_patches_per_side(config: Config) -> int:
    vision = config.get("vision_config", {})  # which leaves out transformers' defaults
    return int(vision.get("image_size", 224) // vision.get("patch_size", 16))


# By the `model_type` of a checkpoint's config.json.
FAMILIES = {"siglip": Family(_load_siglip, _siglip_patches_per_side)}


def read_config(name: str, folder: Path) -> Config:
    try:
        config: Config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"The model {name!r} has no readable config.json: {error}") from error
    if config.get("model_type") not in FAMILIES:
        raise InputError(
            f"The model {name!r} is of type {config.get('model_type')!r}. "
            f"Supported types: {', '.join(FAMILIES)}."
        )
    return config
