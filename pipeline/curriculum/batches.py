"""Batches that keep an image's active pairs together, so that it is encoded once.

Batches are sized in pairs, not images. An early bucket holds few of each image's captions, and
its steps would otherwise see less data than vanilla's.
"""

import numpy as np


def epoch_batches(
    image_of_pair: np.ndarray, active_pairs: np.ndarray, batch_pairs: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Every active pair once, in batches of at most `batch_pairs`, with images in random order.

    An image is split between batches only if it has more pairs than a batch holds.
    """
    images, image_index = np.unique(image_of_pair[active_pairs], return_inverse=True)
    turn_of_pair = rng.permutation(len(images))[image_index]
    ordered = active_pairs[np.argsort(turn_of_pair, kind="stable")]
    image_ends = np.cumsum(np.bincount(turn_of_pair))

    batches, start = [], 0
    while start < len(ordered):
        whole_images = np.searchsorted(image_ends, start + batch_pairs, side="right")
        end = image_ends[whole_images - 1] if whole_images else 0
        if end <= start:
            end = start + batch_pairs
        batches.append(ordered[start:end])
        start = end
    return batches
