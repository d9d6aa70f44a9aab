"""How well a number tells two groups apart."""

import numpy as np
from scipy.stats import mannwhitneyu


def auroc(usual: np.ndarray, unusual: np.ndarray) -> float:
    """The chance that an unusual case has the higher number, with a tie as one half."""
    larger = mannwhitneyu(unusual, usual, method="asymptotic").statistic
    return float(larger) / (len(usual) * len(unusual))
