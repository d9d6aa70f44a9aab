"""Difficulties into bucket numbers, counted from 1. Ties keep the order of the table."""

from collections.abc import Callable

import numpy as np

from ..core.errors import InputError

LEFT_OUT = 0  # the bucket that is never merged
COMPETENCE_RISES = 20


def check_bucket_count(buckets: int, pairs: int, key: str = "curriculum.L") -> None:
    if buckets > pairs:
        raise InputError(
            f"{key} is {buckets}, but there are only {pairs} training pairs to share out."
        )


def easy_first(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    """Buckets whose sizes differ by one at most."""
    check_bucket_count(buckets, len(difficulty))
    bucket_of_pair: np.ndarray = _ranks(difficulty) * buckets // len(difficulty) + 1
    return bucket_of_pair


def by_competence(
    difficulty: np.ndarray, buckets: int, share_at: Callable[[float, np.ndarray], np.ndarray]
) -> np.ndarray:
    """A first bucket of 1 / `buckets`, then thin ones that follow `share_at(first, time)` to 1."""
    check_bucket_count(buckets, len(difficulty))
    shares = share_at(1 / buckets, np.linspace(0, 1, COMPETENCE_RISES + 1))
    ends = np.unique(np.round(shares * len(difficulty)))  # so that no bucket is empty
    return np.searchsorted(ends, _ranks(difficulty), side="right") + 1


def _ranks(difficulty: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(difficulty, kind="stable"))
