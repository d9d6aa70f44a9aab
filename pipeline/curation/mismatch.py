"""Which pairs are probably wrong, judged against pairs that were mismatched on purpose.

The scores are taken as a mixture of right pairs and of wrong ones that score like the mismatched.
"""

import numpy as np
import pandas as pd

from ..encoders.cached import CachedEncoder
from ..pairs.table import PairTable
from ..scoring.similarity import pair_cosines

DEVIATIONS = 3
FEWEST_PAIRS = 20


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


def mismatched_cosines(table: PairTable, encoder: CachedEncoder) -> np.ndarray:
    """Of each pair's caption with another photo, drawn at random. It embeds nothing anew."""
    photo_of_pair, photos = table.pairs["sha256"].factorize()[0], [*dict.fromkeys(table.photos())]
    shifts = np.random.default_rng(0).integers(1, max(2, len(photos)), len(photo_of_pair))
    others = [photos[number] for number in (photo_of_pair + shifts) % len(photos)]
    return pair_cosines(encoder, others, table.captions())


def probably_wrong(difficulty: pd.Series) -> pd.Series:
    """The spread is taken from the easy side, which wrong pairs do not widen."""
    one_deviation_below, median = np.percentile(difficulty, [15.87, 50])
    cut = float(median + DEVIATIONS * (median - one_deviation_below))
    return (difficulty > cut) & (len(difficulty) >= FEWEST_PAIRS)
