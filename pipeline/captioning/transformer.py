"""An encoder-decoder Transformer captioner.

It computes what a pre-norm `nn.Transformer` does, but encodes each image once for all its
captions or beams, runs its linear layers on packed tokens, and decodes on a key-value cache.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..packing import FrozenLinear
from .batch import Batch
from .captioner import Captioner, Sizes
from .dropout import Dropout
from .levels import Levels
from .settings import ModelSettings
from .transformer_layers import DecoderLayer, EncoderLayer


class TransformerCaptioner(Captioner):
    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__(sizes)
        width = settings.width
        self.dropout = Dropout(settings.dropout)

        self.region_projection = nn.Linear(sizes.feature_width, width)
        self.region_positions = nn.Parameter(torch.randn(sizes.regions, width) / 2)
        self.encoder = nn.Sequential(
            *(EncoderLayer(settings) for _ in range(settings.encoder_layers)), nn.LayerNorm(width)
        )

        # The output layer shares the word vectors, which helps on small data.
        self.word_vectors = nn.Parameter(torch.randn(sizes.vocabulary, width) / (2 * width**0.5))
        self.word_bias = nn.Parameter(torch.zeros(sizes.vocabulary))
        self.word_positions = nn.Parameter(torch.randn(sizes.max_words + 1, width) / 2)
        self.decoder = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_layers))
        self.decoder_norm = nn.LayerNorm(width)
        self.levels = Levels(sizes.levels, width)
        self.frozen_output: FrozenLinear | None = None

    def frozen(self, dtype: torch.dtype) -> Self:
        model = super().frozen(dtype)
        model.frozen_output = FrozenLinear(model.word_vectors, model.word_bias, dtype)
        return model

    def decoder_layers(self) -> list[DecoderLayer]:
        return [layer for layer in self.decoder if isinstance(layer, DecoderLayer)]

    def embed_regions(self, regions: Tensor) -> Tensor:
        x = self.region_projection(self.standardise(regions)) + self.region_positions
        embedded: Tensor = self.dropout(x)
        return embedded

    def memories(self, regions: Tensor, mask: Tensor | None) -> list[Tensor]:
        *layers, norm = self.encoder
        x = self.embed_regions(regions)
        for layer in layers:
            x = layer(x, mask)
        encoded = norm(x)
        branches = [layer.to_regions for layer in self.decoder_layers()]
        return [branch.as_memory(branch.key_value(encoded)) for branch in branches]

    def embed_words(self, words: Tensor, positions: Tensor, levels: Tensor | None = None) -> Tensor:
        x = functional.embedding(words, self.word_vectors) * self.word_vectors.shape[1] ** 0.5
        x = x + functional.embedding(positions, self.word_positions)
        embedded: Tensor = self.dropout(self.levels(x, levels))
        return embedded

    def logits(self, x: Tensor) -> Tensor:
        if self.frozen_output:
            return self.frozen_output.forward(self.decoder_norm(x))
        return functional.linear(self.decoder_norm(x), self.word_vectors, self.word_bias)

    def forward(self, batch: Batch) -> Tensor:
        memories = self.memories(batch.regions, batch.region_mask)
        x = self.embed_words(batch.inputs, batch.positions, batch.levels)
        x = functional.pad(x, (0, 0, 0, len(batch.by_caption.slot_of_token) - len(x)))
        for layer, memory in zip(self.decoder_layers(), memories, strict=True):
            x = layer(x, memory, batch)
        return self.logits(x)[: len(batch.targets)]

    def start_decoding(self, regions: Tensor, mask: Tensor | None = None) -> "CachedDecoder":
        return CachedDecoder(self, self.memories(regions, mask), mask)


class CachedDecoder:
    def __init__(
        self, model: TransformerCaptioner, memories: list[Tensor], mask: Tensor | None
    ) -> None:
        self._model = model
        self._memories = memories
        self._mask = mask
        self._pasts: dict[int, Tensor] = {}
        self._position = 0

    def step(self, words: Tensor) -> Tensor:
        x = self._model.embed_words(words, words.new_full((), self._position))
        for depth, layer in enumerate(self._model.decoder_layers()):
            past = self._pasts.get(depth)
            x, self._pasts[depth] = layer.step(x, self._memories[depth], self._mask, past)
        self._position += 1
        return self._model.logits(x)

    def keep(self, images: Tensor, parents: Tensor) -> None:
        images_before, beams_before = self._memories[0].shape[1], self._pasts[0].shape[1]
        if len(images) < images_before:
            self._memories = [memory.index_select(1, images) for memory in self._memories]
            self._mask = None if self._mask is None else self._mask[images]
        elif beams_before == parents.numel() == len(images):
            return  # greedy search, and no image has ended
        beams = (images[:, None] * (beams_before // images_before) + parents).flatten()
        self._pasts = {depth: past.index_select(1, beams) for depth, past in self._pasts.items()}
