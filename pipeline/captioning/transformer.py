"""An encoder-decoder Transformer captioner, with dropout on each residual branch.

It computes what a pre-norm `nn.Transformer` does, but encodes each image once for all its
captions or beams, runs its linear layers on packed tokens, and decodes on a key-value cache.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.frozen_linear import FrozenLinear
from ..training.layers import Dropout
from .attention import attend
from .batch import Batch
from .captioner import Captioner, Levels, Sizes
from .hyperparameters import ModelSettings


class Attention(nn.Module):
    """The parts of an attention branch. A layer joins them, since it knows the tokens' layout."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.heads = settings.heads
        self.norm = nn.LayerNorm(settings.width)
        self.query = nn.Linear(settings.width, settings.width)
        self.key_value = nn.Linear(settings.width, 2 * settings.width)
        self.output = nn.Linear(settings.width, settings.width)
        self.dropout = Dropout(settings.dropout)

    def project(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The queries, and the keys with the values, for self-attention."""
        normalised = self.norm(x)
        return self.query(normalised), self.key_value(normalised)

    def as_memory(self, keys_values: Tensor) -> Tensor:
        """(groups, m, 2 * width) as (2, groups, heads, m, width / heads)."""
        parts = torch.unflatten(keys_values, -1, (2, self.heads, -1))
        return parts.permute(2, 0, 3, 1, 4).contiguous()

    def mix(
        self, queries: Tensor, memory: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        keys, values = memory.unbind()
        return attend(queries, keys, values, mask, causal)

    def of_one(self, memory: Tensor) -> Tensor:
        """(groups, 1, width). With a single region to attend to, every query gets the same."""
        branch: Tensor = self.output(memory[1].transpose(1, 2).flatten(2))
        return branch

    def forward(self, x: Tensor, mixed: Tensor) -> Tensor:
        branch: Tensor = self.dropout(self.output(mixed))
        return x + branch


class Feedforward(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(settings.width)
        self.expand = nn.Linear(settings.width, settings.feedforward)
        self.contract = nn.Linear(settings.feedforward, settings.width)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor) -> Tensor:
        branch: Tensor = self.dropout(self.contract(self.expand(self.norm(x)).relu()))
        return x + branch


class EncoderLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.to_regions = Attention(settings)
        self.feedforward = Feedforward(settings)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        queries, keys_values = self.to_regions.project(x)
        memory = self.to_regions.as_memory(keys_values)
        x = self.to_regions(x, self.to_regions.mix(queries, memory, mask))
        output: Tensor = self.feedforward(x)
        return output


class DecoderLayer(nn.Module):
    """`memory` is this layer's keys and values of the images, from `Attention.as_memory`."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.to_words = Attention(settings)
        self.to_regions = Attention(settings)
        self.feedforward = Feedforward(settings)

    def forward(self, x: Tensor, memory: Tensor, batch: Batch) -> Tensor:
        """`x` is (tokens, width). Padding follows the words, so the causal mask hides it."""
        queries, keys_values = map(batch.by_caption.pad, self.to_words.project(x))
        mixed = self.to_words.mix(queries, self.to_words.as_memory(keys_values), causal=True)
        x = self.to_words(x, batch.by_caption.pack(mixed))

        if memory.shape[3] == 1:
            seen = self.to_regions.of_one(memory).expand(*batch.by_image.token_at_slot.shape, -1)
            x = x + self.to_regions.dropout(batch.by_image.pack(seen))
        else:
            queries = batch.by_image.pad(self.to_regions.query(self.to_regions.norm(x)))
            mixed = self.to_regions.mix(queries, memory, batch.region_mask)
            x = self.to_regions(x, batch.by_image.pack(mixed))
        output: Tensor = self.feedforward(x)
        return output

    def step(self, x: Tensor, memory: Tensor, mask: Tensor | None, past: "Past") -> Tensor:
        """`x` is (images, beams, width)."""
        queries, keys_values = self.to_words.project(x.flatten(0, 1))
        parts = torch.unflatten(past.extended(keys_values), -1, (2, self.to_words.heads, -1))
        mixed = self.to_words.mix(queries[:, None], parts.permute(2, 1, 3, 0, 4))
        x = self.to_words(x, mixed.reshape(x.shape))

        if memory.shape[3] == 1:
            x = x + self.to_regions.of_one(memory)
        else:
            queries = self.to_regions.query(self.to_regions.norm(x))
            x = self.to_regions(x, self.to_regions.mix(queries, memory, mask))
        output: Tensor = self.feedforward(x)
        return output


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


class Past:
    """One layer's keys and values of the words so far, as (positions, beams, 2 * width).

    With positions first, a new word is written in place, and a change of beams is one plain copy.
    """

    def __init__(self, positions: int) -> None:
        self._positions, self._length = positions, 0

    def extended(self, latest: Tensor) -> Tensor:
        if not self._length:
            self._rows = latest.new_empty(self._positions, *latest.shape)
        self._rows[self._length] = latest
        self._length += 1
        return self._rows[: self._length]

    def keep(self, beams: Tensor) -> None:
        rows = self._rows.new_empty(self._positions, len(beams), self._rows.shape[2])
        torch.index_select(self._rows[: self._length].detach(), 1, beams, out=rows[: self._length])
        self._rows = rows


class CachedDecoder:
    def __init__(
        self, model: TransformerCaptioner, memories: list[Tensor], mask: Tensor | None
    ) -> None:
        self._model = model
        self._memories = memories
        self._mask = mask
        self._pasts = [Past(model.sizes.max_words + 1) for _ in memories]
        self._position = self._beams = 0

    def step(self, words: Tensor) -> Tensor:
        x = self._model.embed_words(words, words.new_full((), self._position))
        layers = self._model.decoder_layers()
        for layer, memory, past in zip(layers, self._memories, self._pasts, strict=True):
            x = layer.step(x, memory, self._mask, past)
        self._position, self._beams = self._position + 1, words.numel()
        return self._model.logits(x)

    def keep(self, images: Tensor, parents: Tensor) -> None:
        images_before, beams_before = self._memories[0].shape[1], self._beams
        if len(images) != images_before:
            self._memories = [memory.index_select(1, images) for memory in self._memories]
            self._mask = None if self._mask is None else self._mask[images]
        elif beams_before == parents.numel() == len(images):
            return  # greedy search, and no image has ended
        beams = (images[:, None] * (beams_before // images_before) + parents).flatten()
        for past in self._pasts:
            past.keep(beams)
