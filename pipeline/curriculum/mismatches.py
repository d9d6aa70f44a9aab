"""Which pairs are probably wrong, judged against pairs that were mismatched on purpose.

The scores are taken as a mixture of right pairs and of wrong ones that score like the mismatched.
"""

import numpy as np


def like_mismatched(scores: np.ndarray, mismatched: np.ndarray) -> np.ndarray:
    """True below the cut that is expected to misjudge the fewest pairs. High scores match well."""
    # Half of the wrong pairs lie below the mismatched median, and next to no right pair does.
    wrong_share = min(1.0, 2 * np.mean(scores <= np.median(mismatched)))
    cuts = np.unique(scores)
    all_below = np.searchsorted(np.sort(scores), cuts) / len(scores)
    wrong_below = wrong_share * np.searchsorted(np.sort(mismatched), cuts) / len(mismatched)
    right_below = all_below - wrong_below
    gain = np.minimum(wrong_below, all_below) - np.maximum(right_below, 0)
    below: np.ndarray = scores < cuts[gain.argmax()]
    return below
