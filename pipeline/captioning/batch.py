"""A training batch, with its captions packed end to end so that padding costs next to nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .vocabulary import END, START


def mask_on(device: torch.device, mask: np.ndarray | None) -> Tensor | None:
    return None if mask is None else torch.as_tensor(mask, device=device)


@dataclass(frozen=True)
class Grouping:
    """Moves packed tokens into padded rows, one for each group, and back."""

    token_at_slot: Tensor  # (groups, longest); padding repeats token 0
    slot_of_token: Tensor  # (tokens,) into the flattened rows

    @classmethod
    def of_sizes(cls, sizes: np.ndarray, device: torch.device) -> Self:
        filled = np.arange(sizes.max()) < sizes[:, None]
        token_at_slot = np.zeros(filled.shape, dtype=np.int64)
        token_at_slot[filled] = np.arange(sizes.sum())
        return cls(
            torch.as_tensor(token_at_slot, device=device),
            torch.as_tensor(np.flatnonzero(filled), device=device),
        )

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
    by_caption: Grouping
    by_image: Grouping
    lengths: np.ndarray  # (captions,) in tokens
    image_of_caption: np.ndarray  # (captions,)

    @classmethod
    def collate(
        cls,
        regions: np.ndarray,
        captions_of_image: Sequence[Sequence[Sequence[int]]],
        device: torch.device,
        region_mask: np.ndarray | None = None,
    ) -> Self:
        captions = [caption for group in captions_of_image for caption in group]
        lengths = np.array([len(caption) + 1 for caption in captions])
        image_lengths = np.array([sum(map(len, group)) + len(group) for group in captions_of_image])
        return cls(
            regions=torch.as_tensor(regions, device=device),
            region_mask=mask_on(device, region_mask),
            inputs=torch.tensor([w for words in captions for w in (START, *words)], device=device),
            targets=torch.tensor([w for words in captions for w in (*words, END)], device=device),
            positions=torch.tensor([p for length in lengths for p in range(length)], device=device),
            by_caption=Grouping.of_sizes(lengths, device),
            by_image=Grouping.of_sizes(image_lengths, device),
            lengths=lengths,
            image_of_caption=np.repeat(np.arange(len(regions)), list(map(len, captions_of_image))),
        )
