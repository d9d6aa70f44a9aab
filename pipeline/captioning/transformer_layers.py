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

    def as_memory(self, keys_values: Tensor) -> Tensor:
        """(groups, m, 2 * width) as (2, groups, heads, m, width / heads)."""
        parts = torch.unflatten(keys_values, -1, (2, self.heads, -1))
        return parts.permute(2, 0, 3, 1, 4).contiguous()

    def mix(
        self, queries: Tensor, memory: Tensor, mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        keys, values = memory.unbind()
        return attend(queries, keys, values, mask, causal)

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

        queries = batch.by_image.pad(self.to_regions.query(self.to_regions.norm(x)))
        mixed = self.to_regions.mix(queries, memory, batch.region_mask)
        x = self.to_regions(x, batch.by_image.pack(mixed))
        output: Tensor = self.feedforward(x)
        return output

    def step(
        self, x: Tensor, memory: Tensor, mask: Tensor | None, past: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """`x` is (images, beams, width), and `past` is a memory with a group for each beam."""
        queries, keys_values = self.to_words.project(x.flatten(0, 1)[:, None])
        latest = self.to_words.as_memory(keys_values)
        past = latest if past is None else torch.cat([past, latest], 3)
        mixed = self.to_words.mix(queries, past)
        x = self.to_words(x, mixed.reshape(x.shape))

        queries = self.to_regions.query(self.to_regions.norm(x))
        x = self.to_regions(x, self.to_regions.mix(queries, memory, mask))
        return self.feedforward(x), past
