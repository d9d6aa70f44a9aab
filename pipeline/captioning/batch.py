"""A training batch, with its captions packed end to end so that padding costs next to nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..core.hardware import to_device
from ..pairs.vocabulary import END, START

# A CPU compiles a bf16 kernel for each new shape, so sizes are rounded up to repeat.
TOKEN_MULTIPLE = 16
ROW_MULTIPLE = 4


def mask_on(device: torch.device, mask: np.ndarray | None) -> Tensor | None:
    return None if mask is None else to_device(mask, device)


@dataclass(frozen=True)
class Grouping:
    """Moves packed tokens into padded rows, one for each group, and back."""

    token_at_slot: Tensor  # (groups, longest); padding repeats token 0
    slot_of_token: Tensor  # (tokens, rounded up) into the flattened rows; padding repeats slot 0

    @classmethod
    def of_sizes(cls, sizes: np.ndarray, device: torch.device, multiple: int = 1) -> Self:
        filled = np.arange(sizes.max() + -sizes.max() % multiple) < sizes[:, None]
        token_at_slot = np.zeros(filled.shape, dtype=np.int64)
        token_at_slot[filled] = np.arange(sizes.sum())
        slot_of_token = np.pad(np.flatnonzero(filled), (0, -sizes.sum() % TOKEN_MULTIPLE))
        return cls(to_device(token_at_slot, device), to_device(slot_of_token, device))

    def pad(self, packed: Tensor) -> Tensor:
        rows = packed.index_select(0, self.token_at_slot.flatten())
        return rows.view(*self.token_at_slot.shape, -1)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slot_of_token)


@dataclass(frozen=True)
class Batch:
    regions: Tensor  # (images, regions, feature width)
    region_mask: Tensor | None  # (images, regions), false on padding; None if there is none
    inputs: Tensor  # (tokens,) each caption as START and its words
    targets: Tensor  # (tokens,) each caption as its words and END
    positions: Tensor  # (tokens,) within the caption
    levels: Tensor | None  # (tokens,) of its pair's score; None is the best
    by_caption: Grouping
    by_image: Grouping
    lengths: np.ndarray  # (captions,) in tokens
    image_of_caption: np.ndarray  # (captions,)
    weight: float = 1.0  # of its loss, where it is a part of a larger batch
    token_weights: Tensor | None = None  # (tokens,) of its pair; None where all are 1

    @classmethod
    def collate(
        cls,
        regions: np.ndarray,
        captions_of_image: Sequence[Sequence[Sequence[int]]],
        device: torch.device,
        region_mask: np.ndarray | None = None,
        levels: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        captions = [caption for group in captions_of_image for caption in group]
        lengths = np.array([len(caption) + 1 for caption in captions])
        image_lengths = np.array([sum(map(len, group)) + len(group) for group in captions_of_image])
        return cls(
            regions=to_device(regions, device),
            region_mask=mask_on(device, region_mask),
            inputs=to_device([w for words in captions for w in (START, *words)], device),
            targets=to_device([w for words in captions for w in (*words, END)], device),
            positions=to_device([p for length in lengths for p in range(length)], device),
            levels=None if levels is None else to_device(levels.repeat(lengths), device),
            by_caption=Grouping.of_sizes(lengths, device),
            by_image=Grouping.of_sizes(image_lengths, device, ROW_MULTIPLE),
            lengths=lengths,
            image_of_caption=np.repeat(np.arange(len(regions)), list(map(len, captions_of_image))),
            token_weights=None if weights is None else to_device(weights.repeat(lengths), device),
        )
