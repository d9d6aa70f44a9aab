"""What an encoder offers, and which code loads the one that a name stands for.

The loaders are imported late: they take seconds, which a full store never needs.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from PIL.Image import Image

from ..errors import InputError
from ..files import file_digest
from .checkpoints import checkpoint_digest, checkpoint_folder
from .filling import Arrays
from .settings import OPEN_CLIP, is_vgg, open_clip_parts


class Encoder(Protocol):
    def embed_photos(self, photos: Sequence[Image]) -> Arrays:
        """`pooled` (photos, width) and `patches` (photos, side, side, any width)."""

    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        """`pooled` (captions, width), in the space of the photos' pooled vectors."""


@dataclass(frozen=True)
class Checkpoint:
    kind: str
    digest: str
    load: Callable[[], Encoder]
    patches_per_side: int | None = None  # where it is known without loading


def _siglip(folder: Path, config: dict[str, Any]) -> Checkpoint:
    def load() -> Encoder:
        from .siglip import Siglip

        return Siglip(folder)

    vision = config.get("vision_config", {})  # which leaves out transformers' defaults
    side = vision.get("image_size", 224) // vision.get("patch_size", 16)
    return Checkpoint("siglip", checkpoint_digest(folder), load, side)


def _any_transformers_model(folder: Path, config: dict[str, Any]) -> Checkpoint:
    def load() -> Encoder:
        from .auto_model import AutoEncoder

        return AutoEncoder(folder)

    return Checkpoint("transformers", checkpoint_digest(folder), load)


# Models with code of their own, by the `model_type` of their config.json.
FAMILIES = {"siglip": _siglip}


def find_checkpoint(name: str) -> Checkpoint:
    if name.startswith(OPEN_CLIP):
        from .open_clip_model import OpenClip, find_weights

        weights = find_weights(*open_clip_parts(name))
        return Checkpoint("open_clip", weights.digest, lambda: OpenClip(weights))
    if is_vgg(name):
        from .vgg import PATCHES_PER_SIDE, Vgg, weights_file

        file = weights_file(name)
        return Checkpoint("vgg19", file_digest(file), lambda: Vgg(file), PATCHES_PER_SIDE)
    folder = checkpoint_folder(name)
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"The model {name!r} has no readable config.json: {error}") from error
    return FAMILIES.get(config.get("model_type"), _any_transformers_model)(folder, config)
