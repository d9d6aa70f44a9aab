"""Pre-norm Transformer layers, with dropout on each residual branch."""

import torch
from torch import Tensor, nn

from .attention import attend
from .batch import Batch
from .dropout import Dropout
from .settings import ModelSettings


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

    def mix(
        self, queries: Tensor, keys_values: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """`queries` (groups, n, width) attend to `keys_values` (groups, m, 2 * width)."""
        keys, values = keys_values.chunk(2, -1)
        return attend(queries, keys, values, self.heads, mask, causal)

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
        x = self.to_regions(x, self.to_regions.mix(*self.to_regions.project(x), mask))
        output: Tensor = self.feedforward(x)
        return output


class DecoderLayer(nn.Module):
    """`memory` is (images, regions, 2 * width): this layer's keys and values of the image."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.to_words = Attention(settings)
        self.to_regions = Attention(settings)
        self.feedforward = Feedforward(settings)

    def forward(self, x: Tensor, memory: Tensor, batch: Batch) -> Tensor:
        """`x` is (tokens, width). Padding follows the words, so the causal mask hides it."""
        queries, keys_values = map(batch.by_caption.pad, self.to_words.project(x))
        mixed = self.to_words.mix(queries, keys_values, causal=True)
        x = self.to_words(x, batch.by_caption.pack(mixed))

        queries = batch.by_image.pad(self.to_regions.query(self.to_regions.norm(x)))
        mixed = self.to_regions.mix(queries, memory, batch.region_mask)
        x = self.to_regions(x, batch.by_image.pack(mixed))
        output: Tensor = self.feedforward(x)
        return output

    def step(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, past: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`x` is (images, beams, width), and `past` is (images, beams, words, 2 * width)."""
        queries, keys_values = (part.unsqueeze(2) for part in self.to_words.project(x))
        past = keys_values if past is None else torch.cat([past, keys_values], 2)
        mixed = self.to_words.mix(queries.flatten(0, 1), past.flatten(0, 1))
        x = self.to_words(x, mixed.reshape(x.shape))

        queries = self.to_regions.query(self.to_regions.norm(x))
        x = self.to_regions(x, self.to_regions.mix(queries, memory, mask))
        return self.feedforward(x), past
