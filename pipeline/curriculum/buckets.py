"""Uses of a score: each turns difficulties into bucket numbers, counted from 1."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from ..errors import InputError
from ..settings import Settings


class CurriculumSettings(Settings):
    L: int = Field(ge=1)


def check_bucket_count(buckets: int, pairs: int) -> None:
    if buckets > pairs:
        raise InputError(
            f"curriculum.L is {buckets}, but there are only {pairs} training pairs to share out."
        )


def easy_first(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    """Buckets whose sizes differ by one at most. Ties keep the order of the table."""
    check_bucket_count(buckets, len(difficulty))
    rank = np.argsort(np.argsort(difficulty, kind="stable"))
    return rank * buckets // len(difficulty) + 1


def one_bucket(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    return np.ones(len(difficulty), dtype=np.int64)


USES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "easy-first": easy_first,
    "ignore": one_bucket,
}
