"""Any frozen image model that transformers loads, timm's included, and CLIP's text side too."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoImageProcessor, AutoModel

from ..core.errors import InputError
from ..core.hardware import mixed_precision, to_device
from .loading import load_model, load_tokenizer, photo_arrays, reading
from .store import Arrays


class AutoEncoder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with reading(folder, "image model"):
            self._processor = AutoImageProcessor.from_pretrained(folder)
        # A classifier's checkpoint has no pooler, which is then not used.
        self._model, missing = load_model(AutoModel, folder, "the model", optional=("pooler.",))
        self._has_pooler = not missing
        self._is_dual = hasattr(self._model, "get_text_features")
        self._tokenizer_lock = threading.Lock()  # a call sets the tokenizer's padding in place

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self._folder)

    def pixels_of(self, photo: Image) -> torch.Tensor:
        inputs = self._processor([photo], return_tensors="pt")
        if list(inputs) != ["pixel_values"]:
            raise InputError(f"{self._folder} is not an encoder of pictures of one fixed size.")
        pixels: torch.Tensor = inputs.pixel_values[0]
        return pixels

    @torch.inference_mode()
    def embed_photos(self, pixels: Sequence[torch.Tensor]) -> Arrays:
        inputs = {"pixel_values": to_device(torch.stack([*pixels]), self._model.device)}
        with mixed_precision(self._model.device):
            output = (self._model.get_image_features if self._is_dual else self._model)(**inputs)

        hidden = output.last_hidden_state
        if hidden.dim() == 4:
            # Convolutions put the channels first, and timm's Swin puts them last.
            patches = hidden.movedim(1, -1) if hidden.shape[2] == hidden.shape[3] else hidden
        else:
            side = math.isqrt(hidden.shape[1])  # class and register tokens come first
            patches = hidden[:, -(side**2) :].unflatten(1, (side, side))
        pooled = output.get("pooler_output") if self._has_pooler else None
        return photo_arrays(patches.mean((1, 2)) if pooled is None else pooled.flatten(1), patches)

    @torch.inference_mode()
    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        if self._model.config.model_type != "clip":
            raise InputError(
                f"{self._folder} cannot score captions. Name a SigLIP, CLIP or open_clip model."
            )
        context = self._model.config.text_config.max_position_embeddings
        with self._tokenizer_lock:
            tokens = self._tokenizer(
                list(captions),
                padding=True,
                truncation=True,
                max_length=context,
                return_tensors="pt",
            )
        with mixed_precision(self._model.device):
            pooled = self._model.get_text_features(**tokens.to(self._model.device)).pooler_output
        return {"pooled": pooled.float().cpu().numpy()}
