"""The training pairs, as the tensors of a batch."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..core.processes import prefetched
from ..encoders.features import ImageFeatures
from ..pairs.vocabulary import END, Vocabulary
from .batch import Batch
from .task import own_share, parts_of

IMAGES_FOR_STATISTICS = 2000
IMAGES_FOR_REGION_STATISTICS = 300  # with up to 100 regions each
BATCHES_AHEAD = 4


def levels_of(pairs: pd.DataFrame) -> np.ndarray:
    """From 0, which is the best, and the only one where the method has none."""
    return pairs["level"].to_numpy() - 1 if "level" in pairs else np.zeros(len(pairs), int)


def weights_of(pairs: pd.DataFrame) -> np.ndarray | None:
    """Of each pair's loss, or None where all count alike."""
    is_weighted = "weight" in pairs and (pairs["weight"] != 1).any()
    return pairs["weight"].to_numpy(np.float32) if is_weighted else None


def pairs_by_row(pairs: Iterable[int], row_of_pair: np.ndarray) -> dict[int, list[int]]:
    """Each photo's, with the photos in their first order."""
    by_row: dict[int, list[int]] = {}
    for pair in pairs:
        by_row.setdefault(row_of_pair[pair], []).append(pair)
    return by_row


class Share(NamedTuple):
    """One rank's part of a step."""

    pairs: np.ndarray
    batch: Batch


class TrainingSet:
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vocabulary: Vocabulary
    ) -> None:
        self._features = features
        self.row_of_pair = features.rows_of(pairs["image"])
        self._words_of_pair = [vocabulary.encode(caption) for caption in pairs["caption"]]
        self._tokens_of_pair = np.array([len(words) + 1 for words in self._words_of_pair])
        self._level_of_pair, self._weight_of_pair = levels_of(pairs), weights_of(pairs)
        self.levels = int(self._level_of_pair.max()) + 1

    def sample_regions(self) -> torch.Tensor:
        """The regions of evenly spread training images, the same for every method and seed.

        Regions that have no order come as one image each, so that they share their statistics.
        """
        rows = np.unique(self.row_of_pair)
        most = IMAGES_FOR_STATISTICS if self._features.is_grid else IMAGES_FOR_REGION_STATISTICS
        rows = rows[:: -(-len(rows) // most)]
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return torch.as_tensor(regions if mask is None else regions[mask][:, None])

    def word_counts(self, size: int) -> torch.Tensor:
        targets = [word for words in self._words_of_pair for word in (*words, END)]
        return torch.tensor(targets).bincount(minlength=size)

    def batch(self, pairs: np.ndarray, device: torch.device) -> Batch:
        """The captions keep their order where each image's pairs are neighbours."""
        by_row = pairs_by_row(pairs, self.row_of_pair)
        rows = np.array(list(by_row))
        captions = [[self._words_of_pair[pair] for pair in own] for own in by_row.values()]
        in_order = np.concatenate(list(by_row.values()))
        weights = None if self._weight_of_pair is None else self._weight_of_pair[in_order]
        regions, mask = self._features.regions(rows), self._features.mask(rows)
        return Batch.collate(
            regions, captions, device, mask, self._level_of_pair[in_order], weights
        )

    def own_share(self, pairs: np.ndarray, device: torch.device) -> Share:
        own, weight = own_share(pairs, self._tokens_of_pair)
        return Share(own, replace(self.batch(own, device), weight=weight))

    def parts(self, share: Share, size: int) -> Iterator[Batch]:
        """Of at most `size` pairs, and weighted so that their losses add up to the share's."""
        pairs, whole = share
        if len(pairs) <= size:
            yield whole
            return
        for part in parts_of(pairs, size):
            batch = self.batch(part, whole.regions.device)
            yield replace(batch, weight=whole.weight * len(batch.targets) / len(whole.targets))

    def batches(self, plan: Iterable[np.ndarray], device: torch.device) -> Iterator[Share]:
        load = partial(self.own_share, device=device)
        if device.type == "cuda":
            with ThreadPoolExecutor(1) as pool:
                yield from prefetched(load, plan, pool, BATCHES_AHEAD)
        else:  # a thread would take a core from a CPU's step, and a second one crashes mps
            yield from map(load, plan)
