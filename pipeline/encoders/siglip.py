"""A frozen SigLIP from transformers, with shortcuts that leave its results unchanged."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor, nn
from transformers import AutoProcessor, SiglipModel

from ..core.frozen_linear import FrozenLinear, can_pack, freeze_linear_layers
from ..core.hardware import best_device, has_native_bf16
from .loading import load_model, photo_arrays, reading
from .store import Arrays


class SigmoidFormGelu(nn.Module):
    """The tanh GELU as x·sigmoid(2u), in place: a CPU's tanh takes a tenth of SigLIP's time."""

    def forward(self, x: Tensor) -> Tensor:
        scale = 2 * math.sqrt(2 / math.pi)
        return x.mul_(x.square().mul_(0.044715 * scale).add_(scale).mul_(x).sigmoid_())


class Siglip:
    def __init__(self, folder: Path) -> None:
        self.device = best_device()
        self.dtype = torch.bfloat16 if has_native_bf16(self.device) else torch.float32
        with reading(folder, "SigLIP"):
            self.processor = AutoProcessor.from_pretrained(folder)
        self.model, _ = load_model(SiglipModel, folder, "SigLIP", self.dtype)
        self._tokenizer_lock = threading.Lock()  # a call sets the tokenizer's padding in place

        # The text vector is read at the last position, so the last MLP needs no other.
        last_mlp = self.model.text_model.encoder.layers[-1].mlp
        last_mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, -1:])
        for tower in (self.model.vision_model, self.model.text_model):
            if self.device.type == "cpu" and tower.config.hidden_act == "gelu_pytorch_tanh":
                for layer in tower.encoder.layers:
                    self._speed_up(layer)

    def _speed_up(self, layer: Any) -> None:
        mlp = layer.mlp
        if self.dtype == torch.float32:
            mlp.activation_fn = SigmoidFormGelu()
        elif can_pack(self.device, self.dtype):
            mlp.fc1 = FrozenLinear(mlp.fc1.weight, mlp.fc1.bias, self.dtype, "gelu")
            mlp.activation_fn = nn.Identity()
            freeze_linear_layers(layer, self.dtype)

    @torch.inference_mode()
    def embed_photos(self, photos: Sequence[Image]) -> Arrays:
        pixels = self.processor.image_processor(photos, return_tensors="pt").pixel_values
        output = self.model.vision_model(pixels.to(self.device, self.dtype))
        side = math.isqrt(output.last_hidden_state.shape[1])
        patches = output.last_hidden_state.unflatten(1, (side, side))
        return photo_arrays(output.pooler_output, patches)

    @torch.inference_mode()
    def embed_captions(self, captions: Sequence[str]) -> Arrays:
        # SigLIP was trained on text padded to full length, with the padding attended to.
        with self._tokenizer_lock:
            tokens = self.processor.tokenizer(
                list(captions),
                padding="max_length",
                max_length=self.model.config.text_config.max_position_embeddings,
                truncation=True,
                return_tensors="pt",
            ).input_ids
        pooled = self.model.text_model(tokens.to(self.device)).pooler_output
        return {"pooled": pooled.float().cpu().numpy()}
