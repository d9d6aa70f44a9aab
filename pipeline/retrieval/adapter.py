"""A small residual head on each tower of a frozen dual encoder. It starts as the identity."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.hardware import best_device
from ..training.layers import Dropout
from .hyperparameters import VseSettings

TEMPERATURE = 0.014
# With none, an untrained adapter would have no spread to measure. With all, it learns nothing.
DROPOUT_PASSED = 0.25
CORRECTION_SCALE = 0.0002  # so that VSE++'s learning rate only nudges the pretrained vectors


class Head(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.expand, self.contract = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, vectors: Tensor) -> Tensor:
        unit = functional.normalize(vectors)
        dropped = self.dropout(unit)
        hidden = self.dropout(functional.gelu(self.expand(dropped * unit.shape[1] ** 0.5)))
        passed = unit.lerp(dropped, DROPOUT_PASSED)
        return functional.normalize(passed + CORRECTION_SCALE * self.contract(hidden))


class Adapter(nn.Module):
    def __init__(self, settings: VseSettings, width: int) -> None:
        super().__init__()
        self.width = width
        self.photo_head = Head(width, settings.adapter_width, settings.image_dropout)
        self.text_head = Head(width, settings.adapter_width, settings.text_dropout)
        self.become_the_identity()

    def _last_weights(self) -> list[nn.Parameter]:
        return [*self.photo_head.contract.parameters(), *self.text_head.contract.parameters()]

    def become_the_identity(self) -> None:
        for weight in self._last_weights():
            nn.init.zeros_(weight)

    @property
    def device(self) -> torch.device:
        return self.photo_head.expand.weight.device

    @property
    def is_identity(self) -> bool:
        return not any(weight.any() for weight in self._last_weights())

    def forward(self, photos: Tensor, captions: Tensor) -> tuple[Tensor, Tensor]:
        return self.embed_photos(photos), self.embed_captions(captions)

    def embed_photos(self, vectors: Tensor) -> Tensor:
        embedded: Tensor = self.photo_head(vectors)
        return embedded

    def embed_captions(self, vectors: Tensor) -> Tensor:
        embedded: Tensor = self.text_head(vectors)
        return embedded


class NoHeads(nn.Module):
    @property
    def device(self) -> torch.device:
        return best_device()

    def embed_photos(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors)

    embed_captions = embed_photos


def contrastive_loss(cosines: Tensor, related: Tensor) -> Tensor:
    """Per pair, in both directions, with the arguments of `hinge_loss`."""
    pairs = torch.arange(len(cosines), device=cosines.device)
    is_other_right = related & (pairs[:, None] != pairs)
    logits = (cosines / TEMPERATURE).masked_fill(is_other_right, -torch.inf)
    return functional.cross_entropy(logits, pairs) + functional.cross_entropy(logits.T, pairs)
