"""A plan as one fixed order, for a trainer that cannot merge buckets itself."""

import math
from bisect import bisect
from collections.abc import Sequence

import numpy as np


def unrolled(bucket: np.ndarray, merge_steps: Sequence[int], epochs: int, seed: int) -> np.ndarray:
    """Positions in `bucket`. One epoch has each once, bucket after bucket.

    Each of several epochs has the buckets that are merged by then, and the last has all.
    """
    if epochs == 1:
        order = shuffled(bucket, int(bucket.max()), seed, 0)
        return order[np.argsort(bucket[order], kind="stable")]
    phases = _phases(int(bucket.max()), merge_steps, epochs)
    return np.concatenate([shuffled(bucket, p, seed, epoch) for epoch, p in enumerate(phases)])


def shuffled(bucket: np.ndarray, phase: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(np.flatnonzero(bucket <= phase))


def _phases(buckets: int, merge_steps: Sequence[int], epochs: int) -> list[int]:
    """With no validation to stall, Baby Step's phases share the epochs evenly."""
    if merge_steps:
        steps = (merge_steps[-1] * epoch / (epochs - 1) for epoch in range(epochs))
        return [1 + bisect(merge_steps, step) for step in steps]
    return [math.ceil(buckets * epoch / epochs) for epoch in range(1, epochs + 1)]
