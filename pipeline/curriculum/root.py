"""Root competence (Platanios et al., 2019): the share in training grows fast, then slowly."""

import numpy as np

from .buckets import by_competence


def root_buckets(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    return by_competence(
        difficulty, buckets, lambda first, time: np.sqrt(first**2 + time * (1 - first**2))
    )
