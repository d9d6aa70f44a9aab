"""A frozen SigLIP from transformers, with shortcuts that leave its results unchanged.

Each tower is loaded when it is first needed.
"""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor, nn
from torch.nn import functional
from transformers import SiglipImageProcessor, SiglipTextModel, SiglipVisionModel

from ..core.frozen_linear import FrozenLinear, can_pack, packing_pays_for_many_rows
from ..core.hardware import best_device, fastest_dtype, to_device
from .loading import load_model, photo_arrays, reading
from .store import Arrays

PHOTO_TOWER, TEXT_TOWER = "photo", "text"


class FusedLayer(nn.Module):
    """An encoder layer in four products. With `last_only`, it gives the last position alone."""

    def __init__(self, layer: Any, last_only: bool) -> None:
        super().__init__()

        def linear(*joined: nn.Linear, activation: str = "none") -> nn.Module:
            weight = torch.cat([own.weight for own in joined])
            bias = torch.cat([own.bias for own in joined])
            packs = packing_pays_for_many_rows(weight.dtype)
            return FrozenLinear(weight, bias, weight.dtype, activation, packs)

        attention = layer.self_attn
        self._heads, self._last_only = attention.num_heads, last_only
        self.first_norm, self.second_norm = layer.layer_norm1, layer.layer_norm2
        self.project = linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.mix = linear(attention.out_proj)
        self.expand = linear(layer.mlp.fc1, activation="gelu")
        self.contract = linear(layer.mlp.fc2)

    def forward(self, x: Tensor, *mask: object, **options: object) -> Tensor:
        parts = torch.unflatten(self.project(self.first_norm(x)), -1, (3, self._heads, -1))
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)  # each (batch, heads, tokens, width)
        if self._last_only:
            x, queries = x[:, -1:], queries[:, :, -1:]
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        x = self.mix(mixed.transpose(1, 2).flatten(2)).add_(x)
        output: Tensor = self.contract(self.expand(self.second_norm(x))).add_(x)
        return output


class Siglip:
    def __init__(self, folder: Path) -> None:
        self._folder, self.device = folder, best_device()
        self.dtype = fastest_dtype(self.device)
        self._towers: dict[str, tuple[Any, Any]] = {}
        self._lock = threading.Lock()  # for loading; and a call sets the tokenizer's padding

    def _tower(self, name: str) -> tuple[Any, Any]:
        """Its preprocessing, and its model."""
        with self._lock:
            if name not in self._towers:
                self._towers[name] = self._load(name)
            return self._towers[name]

    @torch.inference_mode()  # or the layers would keep every step of their making
    def _load(self, name: str) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoTokenizer

        is_text = name == TEXT_TOWER
        with reading(self._folder, "SigLIP"):
            preprocessing = AutoTokenizer if is_text else AutoImageProcessor
            prepare = preprocessing.from_pretrained(self._folder)
        kind = SiglipTextModel if is_text else SiglipVisionModel
        tower, _ = load_model(kind, self._folder, "SigLIP", self.dtype)
        if can_pack(self.device, self.dtype) and tower.config.hidden_act == "gelu_pytorch_tanh":
            layers = tower.encoder.layers
            for number, layer in enumerate(layers):
                # The text vector is read at the last position, so the last layer needs no other.
                last_only = is_text and number == len(layers) - 1
                layers[number] = FusedLayer(layer, last_only)
            for weight in tower.parameters():  # or these few would keep the whole file in memory
                weight.data = weight.data.clone()
        return prepare, tower

    def pixels_of(self, photo: Image) -> Tensor:
        prepare, _ = self._tower(PHOTO_TOWER)
        is_usual = type(prepare) is SiglipImageProcessor and prepare.do_resize
        if is_usual and not (prepare.do_center_crop or prepare.do_pad):
            # Its own two steps. A call would check its options and copy the whole photo first.
            whole = torch.from_numpy(np.array(photo)).permute(2, 0, 1)[None]
            pixels = prepare.rescale_and_normalize(
                prepare.resize(whole, prepare.size, prepare.resample).contiguous(),
                *(prepare.do_rescale, prepare.rescale_factor),
                *(prepare.do_normalize, prepare.image_mean, prepare.image_std),
            )
        else:
            pixels = prepare([photo], return_tensors="pt").pixel_values
        return torch.as_tensor(pixels[0], dtype=self.dtype)

    @torch.inference_mode()
    def embed_photos(self, pixels: Sequence[Tensor]) -> Arrays:
        _, tower = self._tower(PHOTO_TOWER)
        output = tower(to_device(torch.stack([*pixels]), self.device))
        side = math.isqrt(output.last_hidden_state.shape[1])
        patches = output.last_hidden_state.unflatten(1, (side, side))
        return photo_arrays(output.pooler_output, patches)

    @torch.inference_mode()
    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        tokenizer, tower = self._tower(TEXT_TOWER)
        # SigLIP was trained on text padded to full length, with the padding attended to.
        with self._lock:
            tokens = tokenizer(
                list(captions),
                padding="max_length",
                max_length=tower.config.max_position_embeddings,
                truncation=True,
                return_tensors="pt",
            ).input_ids
        return {"pooled": tower(to_device(tokens, self.device)).pooler_output.float().cpu().numpy()}
