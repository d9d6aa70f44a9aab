"""How R@1 changes as the least sure queries are dropped, and the measure that serves best."""

import numpy as np
import pandas as pd

from .collection import DIRECTIONS
from .hyperparameters import PAPER_TEMPERATURE

PERCENT_KEPT = np.arange(100, 0, -5)
FREE_MEASURES = ["one pass's softmax", "margin", "top cosine"]  # which need no sampling

Temperatures = dict[str, float]  # by direction


def recall_when_keeping(ranks: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """R@1 of the surest queries, for each of PERCENT_KEPT."""
    right = (ranks == 0)[np.argsort(doubt, kind="stable")]
    kept = -(-PERCENT_KEPT * len(right) // 100)
    recalls: np.ndarray = 100 * right.cumsum()[kept - 1] / kept
    return recalls


def temperature_scores(queries: pd.DataFrame, doubt: str) -> dict[str, dict[float, float]]:
    """For each direction and temperature, the mean height of the curve that a column draws."""
    scores: dict[str, dict[float, float]] = {direction: {} for direction in DIRECTIONS}
    for _, rows in queries.groupby(["direction", "temperature"]):
        curve = recall_when_keeping(rows["rank"].to_numpy(), rows[doubt].to_numpy())
        scores[rows["direction"].iloc[0]][float(rows["temperature"].iloc[0])] = float(curve.mean())
    return scores


def rejection_curves(
    sampled: pd.DataFrame, averaged: pd.DataFrame, chosen: Temperatures, one_pass: Temperatures
) -> pd.DataFrame:
    """Each measure judges the prediction that it comes from."""
    curves = []
    for direction in DIRECTIONS:
        tuned, paper, plain = (
            rows[(rows["direction"] == direction) & (rows["temperature"] == temperature)]
            for rows, temperature in (
                (sampled, chosen[direction]),
                (sampled, PAPER_TEMPERATURE),
                (averaged, one_pass[direction]),
            )
        )
        measures = {
            "entropy": (tuned["rank"], tuned["entropy"]),
            "entropy at temperature 1": (paper["rank"], paper["entropy"]),
            "epistemic": (tuned["rank"], tuned["epistemic"]),
            "epistemic at temperature 1": (paper["rank"], paper["epistemic"]),
            "margin": (plain["rank"], -plain["margin"]),
            "top cosine": (plain["rank"], -plain["cosine"]),
            "one pass's softmax": (plain["rank"], plain["softmax"]),
        }
        for measure, (ranks, doubt) in measures.items():
            if doubt.isna().all():  # the model has no such measure
                continue
            recalls = recall_when_keeping(ranks.to_numpy(), doubt.to_numpy())
            curve = {"direction": direction, "measure": measure, "percent_kept": PERCENT_KEPT}
            curves.append(pd.DataFrame(curve | {"R@1": recalls}))
    return pd.concat(curves, ignore_index=True)


def measure_scores(curves: pd.DataFrame) -> dict[str, dict[str, float]]:
    """For each direction and measure, the mean height of its curve."""
    heights = curves.groupby(["direction", "measure"])["R@1"].mean().round(6)
    return {direction: heights[direction].to_dict() for direction in DIRECTIONS}


def best_measure(scores: dict[str, float]) -> str:
    """In a tie, one that costs nothing."""
    return max([*FREE_MEASURES, *scores], key=scores.__getitem__)
