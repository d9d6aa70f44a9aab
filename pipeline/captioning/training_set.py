"""The training pairs, as the tensors of a batch."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from ..curriculum.sampler import epoch_batches
from ..encoders.features import ImageFeatures
from .batch import Batch
from .vocabulary import Vocabulary

IMAGES_FOR_STATISTICS = 2000
IMAGES_FOR_REGION_STATISTICS = 300  # with up to 100 regions each


class TrainingSet:
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vocabulary: Vocabulary
    ) -> None:
        self._features = features
        self._row_of_pair = features.rows_of(pairs["image"])
        self._words_of_pair = [vocabulary.encode(caption) for caption in pairs["caption"]]

    def sample_regions(self) -> torch.Tensor:
        """The regions of evenly spread training images, the same for every method and seed.

        Regions that have no order come as one image each, so that they share their statistics.
        """
        rows = np.unique(self._row_of_pair)
        most = IMAGES_FOR_STATISTICS if self._features.is_grid else IMAGES_FOR_REGION_STATISTICS
        rows = rows[:: -(-len(rows) // most)]
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return torch.as_tensor(regions if mask is None else regions[mask][:, None])

    def batch(self, pairs: np.ndarray, device: torch.device) -> Batch:
        """The captions keep their order where each image's pairs are neighbours."""
        captions: dict[int, list[list[int]]] = {}
        for pair in pairs:
            captions.setdefault(self._row_of_pair[pair], []).append(self._words_of_pair[pair])
        rows = np.array(list(captions))
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return Batch.collate(regions, list(captions.values()), device, mask)

    def epoch(
        self, active: np.ndarray, batch_pairs: int, rng: np.random.Generator, device: torch.device
    ) -> Iterator[Batch]:
        for pairs in epoch_batches(self._row_of_pair, active, batch_pairs, rng):
            yield self.batch(pairs, device)
