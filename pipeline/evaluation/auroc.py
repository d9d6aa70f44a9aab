"""How well a number tells two groups apart."""

import numpy as np


def auroc(usual: np.ndarray, unusual: np.ndarray) -> float:
    """The chance that an unusual case has the higher number, with a tie as one half."""
    in_order = np.sort(usual)  # scipy.stats would take a second to import
    larger = sum(in_order.searchsorted(unusual, side).sum() for side in ("left", "right")) / 2
    return float(larger) / (len(usual) * len(unusual))
