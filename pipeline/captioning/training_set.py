"""The training pairs, as the tensors of a batch."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import torch

from ..core.processes import prefetched, rank, world_size
from ..curriculum.batches import epoch_batches
from ..encoders.features import ImageFeatures
from ..pairs.vocabulary import Vocabulary
from .batch import Batch

IMAGES_FOR_STATISTICS = 2000
IMAGES_FOR_REGION_STATISTICS = 300  # with up to 100 regions each
BATCHES_AHEAD = 4


class TrainingSet:
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vocabulary: Vocabulary
    ) -> None:
        self._features = features
        self._row_of_pair = features.rows_of(pairs["image"])
        self._words_of_pair = [vocabulary.encode(caption) for caption in pairs["caption"]]
        levels = pairs["level"].to_numpy() - 1 if "level" in pairs else np.zeros(len(pairs), int)
        self._level_of_pair = levels
        self.levels = int(levels.max()) + 1

    def sample_regions(self) -> torch.Tensor:
        """The regions of evenly spread training images, the same for every method and seed.

        Regions that have no order come as one image each, so that they share their statistics.
        """
        rows = np.unique(self._row_of_pair)
        most = IMAGES_FOR_STATISTICS if self._features.is_grid else IMAGES_FOR_REGION_STATISTICS
        rows = rows[:: -(-len(rows) // most)]
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return torch.as_tensor(regions if mask is None else regions[mask][:, None])

    def epoch(
        self, active: np.ndarray, batch_pairs: int, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """The pairs of each batch."""
        return epoch_batches(self._row_of_pair, active, batch_pairs, rng)

    def batch(self, pairs: np.ndarray, device: torch.device) -> Batch:
        """The captions keep their order where each image's pairs are neighbours."""
        by_row: dict[int, list[int]] = {}
        for pair in pairs:
            by_row.setdefault(self._row_of_pair[pair], []).append(pair)
        rows = np.array(list(by_row))
        captions = [[self._words_of_pair[pair] for pair in own] for own in by_row.values()]
        levels = self._level_of_pair[np.concatenate(list(by_row.values()))]
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return Batch.collate(regions, captions, device, mask, levels)

    def own_share(self, pairs: np.ndarray, device: torch.device) -> Batch:
        """This rank's part of a batch, weighted so that the ranks' mean loss is the batch's."""
        own = np.array_split(pairs, world_size())[rank()]
        weight = world_size() * self._tokens(own) / self._tokens(pairs)
        # A rank with no pair must still join the exchange of gradients.
        return replace(self.batch(own if len(own) else pairs[:1], device), weight=weight)

    def batches(self, plan: Iterable[np.ndarray], device: torch.device) -> Iterator[Batch]:
        load = partial(self.own_share, device=device)
        if device.type == "cpu":  # where a thread would only take a core from the step
            yield from map(load, plan)
        else:
            with ThreadPoolExecutor(1) as pool:
                yield from prefetched(load, plan, pool, BATCHES_AHEAD)

    def _tokens(self, pairs: np.ndarray) -> int:
        return sum(len(self._words_of_pair[pair]) + 1 for pair in pairs)
