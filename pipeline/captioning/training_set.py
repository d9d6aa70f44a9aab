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


class TrainingSet:
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vocabulary: Vocabulary
    ) -> None:
        self._features = features
        self._row_of_pair = features.rows_of(pairs["image"])
        self._words_of_pair = [vocabulary.encode(caption) for caption in pairs["caption"]]

    def sample_regions(self) -> torch.Tensor:
        """The regions of evenly spread training images, the same for every method and seed."""
        rows = np.unique(self._row_of_pair)
        stride = -(-len(rows) // IMAGES_FOR_STATISTICS)
        return torch.as_tensor(self._features.regions(rows[::stride]))

    def epoch(
        self, active: np.ndarray, batch_pairs: int, rng: np.random.Generator, device: torch.device
    ) -> Iterator[Batch]:
        for pairs in epoch_batches(self._row_of_pair, active, batch_pairs, rng):
            captions: dict[int, list[list[int]]] = {}
            for pair in pairs:
                captions.setdefault(self._row_of_pair[pair], []).append(self._words_of_pair[pair])
            regions = self._features.regions(np.array(list(captions)))
            yield Batch.collate(regions, list(captions.values()), device)
