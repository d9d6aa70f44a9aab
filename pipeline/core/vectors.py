"""Vectors of length 1, whose products are cosines."""

import numpy as np

TINY = 1e-4


def unit(vectors: np.ndarray) -> np.ndarray:
    """What is left of a vector less itself is rounding, and stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > TINY, lengths, np.inf))
