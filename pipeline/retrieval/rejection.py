"""How R@1 changes as the least sure queries are dropped, and the temperature that serves best."""

import numpy as np
import pandas as pd

from .collection import DIRECTIONS
from .hyperparameters import PAPER_TEMPERATURE

PERCENT_KEPT = np.arange(100, 0, -5)


def recall_when_keeping(ranks: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """R@1 of the surest queries, for each of PERCENT_KEPT."""
    right = (ranks == 0)[np.argsort(doubt, kind="stable")]
    kept = -(-PERCENT_KEPT * len(right) // 100)
    recalls: np.ndarray = 100 * right.cumsum()[kept - 1] / kept
    return recalls


def temperature_scores(sampled: pd.DataFrame) -> dict[str, dict[float, float]]:
    """For each direction and temperature, the mean height of the curve that entropy draws."""
    scores: dict[str, dict[float, float]] = {direction: {} for direction in DIRECTIONS}
    for _, rows in sampled.groupby(["direction", "temperature"]):
        curve = recall_when_keeping(rows["rank"].to_numpy(), rows["entropy"].to_numpy())
        scores[rows["direction"].iloc[0]][float(rows["temperature"].iloc[0])] = float(curve.mean())
    return scores


def rejection_curves(
    sampled: pd.DataFrame, averaged: pd.DataFrame, chosen: dict[str, float]
) -> pd.DataFrame:
    """Each measure judges the prediction that it comes from."""
    curves = []
    for direction in DIRECTIONS:
        own, plain = (rows[rows["direction"] == direction] for rows in (sampled, averaged))
        tuned, paper = (
            own[own["temperature"] == t] for t in (chosen[direction], PAPER_TEMPERATURE)
        )
        measures = {
            "entropy": (tuned["rank"], tuned["entropy"]),
            "entropy at temperature 1": (paper["rank"], paper["entropy"]),
            "epistemic": (tuned["rank"], tuned["epistemic"]),
            "epistemic at temperature 1": (paper["rank"], paper["epistemic"]),
            "margin": (plain["rank"], -plain["margin"]),
        }
        for measure, (ranks, doubt) in measures.items():
            recalls = recall_when_keeping(ranks.to_numpy(), doubt.to_numpy())
            curve = {"direction": direction, "measure": measure, "percent_kept": PERCENT_KEPT}
            curves.append(pd.DataFrame(curve | {"R@1": recalls}))
    return pd.concat(curves, ignore_index=True)
