"""Linear competence (Platanios et al., 2019): the share of pairs in training grows evenly."""

import numpy as np

from .buckets import by_competence


def linear_buckets(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    return by_competence(difficulty, buckets, lambda first, time: first + time * (1 - first))
