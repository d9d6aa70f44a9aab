"""Which pairs are probably wrong: those far less similar than the rest."""

import numpy as np
import pandas as pd

from ..methods import METHODS

DEVIATIONS = 3
FEWEST_PAIRS = 20


def measures_a_match(method: str) -> bool:
    """The other scorers also find a long or unusual caption hard."""
    return METHODS[method].scorer.startswith("simi")


def probably_wrong(difficulty: pd.Series) -> pd.Series:
    """The spread is taken from the easy side, which wrong pairs do not widen."""
    one_deviation_below, median = np.percentile(difficulty, [15.87, 50])
    cut = float(median + DEVIATIONS * (median - one_deviation_below))
    return (difficulty > cut) & (len(difficulty) >= FEWEST_PAIRS)
