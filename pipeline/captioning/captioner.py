"""What training and decoding need of a captioner, whatever its architecture."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.frozen_linear import freeze_linear_layers
from ..training.layers import mean_and_deviation
from .batch import Batch


@dataclass(frozen=True)
class Sizes:
    """The sizes that follow from the data, not from the `model` parameters."""

    regions: int  # each with its own position and statistics; 1 for regions that have no order
    feature_width: int
    vocabulary: int
    max_words: int
    levels: int = 1  # of the pairs' scores, for a model that takes them as an input


class Decoder(Protocol):
    """The state of a search: the same number of beams for each unfinished image."""

    def step(self, words: Tensor) -> Tensor:
        """Append `words` (images, beams), and return logits (images, beams, vocabulary)."""

    def keep(self, images: Tensor, parents: Tensor) -> None:
        """Go on with `images`, in order. Their new beams continue `parents` (images, beams)."""


class Captioner(nn.Module, ABC):
    feature_mean: Tensor  # of the training features
    feature_deviation: Tensor
    # Scheduled sampling: how often training feeds a recurrent model its own word for the true one.
    own_word_rate = 0.0

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.register_buffer("feature_mean", torch.zeros(sizes.regions, sizes.feature_width))
        self.register_buffer("feature_deviation", torch.ones(sizes.regions, sizes.feature_width))

    def measure_features(self, regions: Tensor) -> None:
        mean, deviation = mean_and_deviation(regions)
        self.feature_mean.copy_(mean)
        self.feature_deviation.copy_(deviation)

    def measure_words(self, counts: Tensor) -> None:
        """Before training, with how often each word of the vocabulary is a target."""

    def standardise(self, regions: Tensor) -> Tensor:
        return (regions - self.feature_mean) / self.feature_deviation

    def frozen(self, dtype: torch.dtype) -> Self:
        """A copy that decodes faster, under mixed precision in `dtype`, and cannot be trained."""
        model = copy.deepcopy(self).eval().requires_grad_(False)
        freeze_linear_layers(model, dtype)
        return model

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """Logits (tokens, vocabulary) for `batch.targets`."""

    @abstractmethod
    def start_decoding(self, regions: Tensor, mask: Tensor | None = None) -> Decoder:
        """A search with one empty beam for each image."""


class Levels(nn.Module):
    """A pair's score level as an input, after Kang et al. (2023). Level 0 is the best.

    It adds the level's vector to each word's. With one level it has no weights.
    """

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(count, width) / 2) if count > 1 else None

    def forward(self, words: Tensor, levels: Tensor | None) -> Tensor:
        """Without `levels`, as in decoding, every word has the best."""
        if self.vectors is None:
            return words
        if levels is None:
            return words + self.vectors[0]
        return words + functional.embedding(levels, self.vectors)
