"""SigLIP's text tower for a few texts, straight from its files.

Importing transformers takes four seconds, and a search needs it for nothing else.
"""

import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from torch import Tensor
from torch.nn import functional

from ..core.errors import InputError, first_line

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class SiglipQueries:
    """In fp32 on the CPU, where the weights are mapped and never copied."""

    def __init__(self, folder: Path, text_config: Mapping[str, Any]) -> None:
        self._heads = text_config.get("num_attention_heads", 12)  # transformers' defaults
        self._layers = text_config.get("num_hidden_layers", 12)
        self._epsilon = text_config.get("layer_norm_eps", 1e-6)
        try:
            self._pieces = SentencePieceProcessor(str(folder / "spiece.model"))
            self._weights = load_file(folder / "model.safetensors")
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InputError(f"{folder} cannot be loaded (SigLIP): {first_line(error)}") from error
        self._folder = folder
        self._positions = self._weight("embeddings.position_embedding.weight").float()

    def tokens(self, text: str) -> list[int]:
        plain = " ".join(text.lower().translate(NO_PUNCTUATION).split())
        return list(self._pieces.encode(plain.encode(errors="replace")))

    def is_cut(self, text: str) -> bool:
        return len(self.tokens(text)) >= len(self._positions)

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        # The end token also pads, and SigLIP was trained with the padding attended to.
        tokens = torch.full((len(texts), len(self._positions)), self._pieces.eos_id())
        for row, text in zip(tokens, texts, strict=True):
            read = self.tokens(text)[: len(row) - 1]
            row[: len(read)] = torch.tensor(read)
        x = self._weight("embeddings.token_embedding.weight")[tokens] + self._positions
        for number in range(self._layers):
            x = self._layer(f"encoder.layers.{number}", x, last_only=number == self._layers - 1)
        return self._linear("head", self._norm("final_layer_norm", x[:, -1])).numpy()

    def _layer(self, name: str, x: Tensor, last_only: bool) -> Tensor:
        normed = self._norm(f"{name}.layer_norm1", x)
        queries, keys, values = (  # each (texts, heads, tokens, width)
            torch.unflatten(projected, -1, (self._heads, -1)).transpose(1, 2)
            for projected in (self._linear(f"{name}.self_attn.{p}_proj", normed) for p in "qkv")
        )
        if last_only:
            x, queries = x[:, -1:], queries[:, :, -1:]
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        x = x + self._linear(f"{name}.self_attn.out_proj", mixed.transpose(1, 2).flatten(2))
        hidden = self._linear(f"{name}.mlp.fc1", self._norm(f"{name}.layer_norm2", x))
        return x + self._linear(f"{name}.mlp.fc2", functional.gelu(hidden, approximate="tanh"))

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._weight_and_bias(name))

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._weight_and_bias(name)
        return functional.layer_norm(x, weight.shape, weight, bias, self._epsilon)

    def _weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weight(f"{name}.weight").float(), self._weight(f"{name}.bias").float()

    def _weight(self, name: str) -> Tensor:
        if (weight := self._weights.get(f"text_model.{name}")) is None:
            raise InputError(f"{self._folder} lacks one of SigLIP's weights: text_model.{name}")
        return weight
