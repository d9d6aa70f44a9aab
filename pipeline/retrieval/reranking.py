"""The paper's suggestion: lower the targets whose embeddings scatter most under dropout."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .collection import IMAGE_TO_TEXT, Collection
from .mc_dropout import query_labels
from .ranks import chance_of_winning, ranks_of
from .retriever import Retriever, by_direction

SPREAD_SAMPLES = 8  # few, since a search pays them for its whole gallery
WEIGHTS = (0.005, 0.01, 0.02, -0.005, -0.01, -0.02)  # in cosine, per deviation of the spread
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Reranking:
    penalty: float  # the best on validation, in cosine per unit of spread
    validation_gain: float  # in R@1
    kept: bool  # whether that gain is more than trying several weights would give by chance


def spread(sample: Callable[[], Tensor]) -> Tensor:
    """The total variance of each unit-length embedding."""
    total = sample()
    for _ in range(SPREAD_SAMPLES - 1):
        total = total + sample()
    return 1 - (total / SPREAD_SAMPLES).square().sum(1)


def target_spread(retriever: Retriever, collection: Collection, direction: str) -> Tensor:
    if direction == IMAGE_TO_TEXT:
        words = retriever.words(collection.captions)
        return spread(lambda: retriever.embed_words(words, dropout=True))
    return spread(lambda: retriever.embed_photos(collection.vectors, dropout=True))


def choose_penalty(
    cosines: Tensor, spreads: Tensor, owners: tuple[np.ndarray, np.ndarray]
) -> Reranking:
    deviation = float(spreads.std())
    if deviation < torch.finfo(spreads.dtype).eps:  # no dropout on that side
        return Reranking(0.0, 0.0, kept=False)
    before = ranks_of(cosines, *owners) == 0
    penalties = [weight / deviation for weight in WEIGHTS]
    after = {penalty: ranks_of(cosines - penalty * spreads, *owners) == 0 for penalty in penalties}
    best = max(after, key=lambda penalty: after[penalty].sum())
    won, lost = int((after[best] & ~before).sum()), int((before & ~after[best]).sum())
    kept = chance_of_winning(won, lost) * len(WEIGHTS) < SIGNIFICANCE
    return Reranking(best, 100 * (won - lost) / len(before), kept)


def choose_reranking(retriever: Retriever, validation: Collection) -> dict[str, Reranking]:
    return {
        direction: choose_penalty(
            queries @ targets.T,
            target_spread(retriever, validation, direction),
            validation.owners(direction),
        )
        for direction, (queries, targets) in by_direction(retriever.embed(validation)).items()
    }


def reranked_queries(
    retriever: Retriever, collection: Collection, chosen: dict[str, Reranking]
) -> pd.DataFrame:
    frames = []
    for direction, (queries, targets) in by_direction(retriever.embed(collection)).items():
        offsets = chosen[direction].penalty * target_spread(retriever, collection, direction)
        rank = ranks_of((queries @ targets.T).sub_(offsets), *collection.owners(direction))
        frames.append(query_labels(collection, direction).assign(rank=rank))
    return pd.concat(frames, ignore_index=True)
