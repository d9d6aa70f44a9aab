"""A pair's score level as an input, after Kang et al. (2023). Level 0 is the best."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Levels(nn.Module):
    """Adds the level's vector to each word's. With one level it has no weights."""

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
