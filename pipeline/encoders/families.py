"""The kinds of encoder, and what is known of a checkpoint before it is loaded.

The loaders are imported late: they take seconds, which a full store never needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from PIL import Image

from ..core.errors import InputError
from ..core.files import file_digest
from .checkpoints import (
    OPEN_CLIP,
    checkpoint_digest,
    checkpoint_folder,
    hub_commit,
    is_vgg,
    read_config,
)
from .open_clip_weights import Weights, open_clip_weights
from .store import Arrays

if TYPE_CHECKING:
    from .siglip_queries import SiglipQueries


class Encoder(Protocol):
    def pixels_of(self, photo: Image.Image) -> Any:
        """At the size that the model reads. It runs on a core, and never on the device."""

    def embed_photos(self, pixels: Sequence[Any]) -> Arrays:
        """`pooled` (photos, width) and `patches` (photos, side, side, any width).

        An encoder that is quicker without the patches also has `embed_pooled`.
        """

    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        """`pooled` (captions, width), in the space of the photos' pooled vectors."""


# Whether each caption is too long to be read whole.
Overflow = Callable[[Sequence[str]], list[bool]]


@dataclass(frozen=True)
class PretrainedModel:
    kind: str
    digest: str
    load: Callable[[], Encoder]
    load_overflow: Callable[[], Overflow] | None = None
    commit: str | None = None  # on the hub
    patches_per_side: int | None = None  # where it is known without loading
    wording: Callable[[str], str] = str  # a caption as the model must get it
    load_for_queries: "Callable[[], SiglipQueries] | None" = None  # quicker to start than `load`


def _siglip(folder: Path, config: dict[str, Any]) -> PretrainedModel:
    def load() -> Encoder:
        from .siglip import Siglip

        return Siglip(folder)

    def load_for_queries() -> "SiglipQueries":
        from .siglip_queries import SiglipQueries

        return SiglipQueries(folder, text)

    # SigLIP 2 has the same model_type, and needs lower case, which its tokenizer does not make.
    has_tokenizer = (folder / "tokenizer_config.json").is_file()
    tokenizer = read_config(folder, "tokenizer_config.json") if has_tokenizer else {}
    lowers = tokenizer.get("tokenizer_class", "SiglipTokenizer") == "SiglipTokenizer"
    vision = config.get("vision_config", {})  # which leaves out transformers' defaults
    text = config.get("text_config", {})
    is_usual = lowers and text.get("hidden_act", "gelu_pytorch_tanh") == "gelu_pytorch_tanh"
    is_usual &= all((folder / name).is_file() for name in ("spiece.model", "model.safetensors"))
    return PretrainedModel(
        "siglip",
        checkpoint_digest(folder),
        load,
        _overflow_loader(folder, config, 64),
        hub_commit(folder),
        vision.get("image_size", 224) // vision.get("patch_size", 16),
        str if lowers else str.lower,
        load_for_queries if is_usual else None,
    )


def _any_transformers_model(folder: Path, config: dict[str, Any]) -> PretrainedModel:
    def load() -> Encoder:
        from .auto_model import AutoEncoder

        return AutoEncoder(folder)

    if config.get("model_type") == "vit_mae":
        raise InputError(
            f"{folder} is a ViT-MAE, which hides and shuffles patches at random, so a photo "
            "would get other features each time. Name another encoder."
        )
    overflow = _overflow_loader(folder, config, 77)
    return PretrainedModel(
        "transformers", checkpoint_digest(folder), load, overflow, hub_commit(folder)
    )


def _overflow_loader(folder: Path, config: dict[str, Any], usual: int) -> Callable[[], Overflow]:
    def load() -> Overflow:
        from .loading import overflow_of

        limit = config.get("text_config", {}).get("max_position_embeddings", usual)
        return overflow_of(folder, limit)

    return load


def _open_clip(weights: Weights) -> PretrainedModel:
    def load() -> Encoder:
        from .open_clip_model import OpenClip

        return OpenClip(weights)

    def load_overflow() -> Overflow:
        from .open_clip_model import open_clip_overflow

        return open_clip_overflow(weights)

    return PretrainedModel("open_clip", weights.digest, load, load_overflow, weights.commit)


# Models with code of their own, by the `model_type` of their config.json.
FAMILIES = {"siglip": _siglip}


def find_checkpoint(name: str) -> PretrainedModel:
    if name.startswith(OPEN_CLIP):
        return _open_clip(open_clip_weights(name))
    if is_vgg(name):
        from .vgg import PATCHES_PER_SIDE, Vgg, weights_file

        file = weights_file(name)
        return PretrainedModel(
            "vgg19", file_digest(file), lambda: Vgg(file), patches_per_side=PATCHES_PER_SIDE
        )
    config = read_config(folder := checkpoint_folder(name))
    return FAMILIES.get(config.get("model_type", ""), _any_transformers_model)(folder, config)
