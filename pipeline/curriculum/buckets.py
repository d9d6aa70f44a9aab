"""Difficulties into bucket numbers, counted from 1. Ties keep the order of the table."""

import numpy as np

from ..core.errors import InputError

LEFT_OUT = 0  # the bucket that is never merged


def check_bucket_count(buckets: int, pairs: int, key: str = "curriculum.L") -> None:
    if buckets > pairs:
        raise InputError(
            f"{key} is {buckets}, but there are only {pairs} training pairs to share out."
        )


def easy_first(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    """Buckets whose sizes differ by one at most."""
    check_bucket_count(buckets, len(difficulty))
    bucket_of_pair: np.ndarray = ranks(difficulty) * buckets // len(difficulty) + 1
    return bucket_of_pair


def ranks(difficulty: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(difficulty, kind="stable"))
