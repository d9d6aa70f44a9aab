"""How soon a run learns: its mean validation score over the steps that all runs share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

FEWEST_READINGS = 2


@dataclass(frozen=True)
class Budget:
    steps: np.ndarray  # at which every curve is read
    means: dict[str, np.ndarray]  # each method's, by seed


def shared_budget(curves: Mapping[str, Sequence[pd.DataFrame]]) -> Budget | None:
    """`curves` has each method's, by seed. None if the runs share too few validations.

    No curve is extended, so the budget runs from the latest first validation to the earliest last
    one. A run with short epochs is validated more often, and would gain from that wherever curves
    bend or the best so far is taken. So all are read at the steps of the run validated least.
    """
    runs = {method: [*map(_first_training, own)] for method, own in curves.items()}
    steps = [curve["step"].to_numpy() for own in runs.values() for curve in own]
    first, last = max(own[0] for own in steps), min(own[-1] for own in steps)
    readings = min((own[(first <= own) & (own <= last)] for own in steps), key=len)
    if len(readings) < FEWEST_READINGS:
        return None
    means = {
        method: np.array([np.interp(readings, run["step"], run["CIDEr"]).mean() for run in own])
        for method, own in runs.items()
    }
    return Budget(readings, means)


def _first_training(curve: pd.DataFrame) -> pd.DataFrame:
    """Self-critical steps start again from the best checkpoint, at another step in each run."""
    return curve[~curve["self_critical"]] if "self_critical" in curve else curve
