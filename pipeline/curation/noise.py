"""Make a share of the captions wrong, to see what wrong pairs cost and who finds them."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.settings import Settings
from ..core.vectors import unit
from .details import with_wrong_detail

PAIRS_IN_A_POOL = 1000  # captions move within a random pool, so that time grows linearly
FORBIDDEN = 1e6


class NoiseSettings(Settings):
    rate: float = Field(default=0.0, ge=0, le=1)
    kind: Literal["random", "similar", "detail"] = "random"
    seed: int = Field(default=0, ge=0)


def caption_sources(
    pairs: pd.DataFrame,
    settings: NoiseSettings,
    photo_vectors: Callable[[np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """For each pair, the row whose caption it gets: its own, or one of another photo.

    With `photo_vectors` of the given rows, captions move between photos that are most alike.
    """
    sources = np.arange(len(pairs))
    rng = np.random.default_rng(settings.seed)
    chosen = rng.permutation(len(pairs))[: round(settings.rate * len(pairs))]
    if not len(chosen):
        return sources
    from scipy.optimize import linear_sum_assignment  # half a second, which clean data is spared

    photos, texts = (pd.factorize(pairs[column])[0] for column in ("sha256", "caption"))
    for pool in np.array_split(chosen, -(-len(chosen) // PAIRS_IN_A_POOL)):
        if photo_vectors:
            vectors = unit(photo_vectors(pool))
            costs = -vectors @ vectors.T
        else:
            costs = rng.random((len(pool), len(pool)))
        costs[(photos[pool, None] == photos[pool]) | (texts[pool, None] == texts[pool])] = FORBIDDEN
        takers, givers = linear_sum_assignment(costs)
        moves = costs[takers, givers] < FORBIDDEN  # all, unless one photo fills half of the pool
        sources[pool[takers[moves]]] = pool[givers[moves]]
    return sources


def with_wrong_details(pairs: pd.DataFrame, settings: NoiseSettings) -> list[str]:
    """The captions, of which up to that share have one word changed: only some have such a word."""
    captions, photos = pairs["caption"].tolist(), pairs["sha256"].tolist()
    of_photo = pairs.groupby("sha256")["caption"].agg(list).to_dict()
    rng, left = np.random.default_rng(settings.seed), round(settings.rate * len(pairs))
    for pair in rng.permutation(len(pairs)).tolist():
        if left and (changed := with_wrong_detail(captions[pair], of_photo[photos[pair]], rng)):
            captions[pair], left = changed[0], left - 1
    return captions
