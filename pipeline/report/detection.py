"""How well each method's score finds the captions that `noise` swapped."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..curriculum.buckets import LEFT_OUT
from ..evaluation.auroc import auroc
from ..methods import METHODS

HEADINGS = {
    "AUROC": "AUROC",
    "swapped_left_out": "% of swapped left out",
    "others_left_out": "% of others left out",
}


def detection(
    curricula: Mapping[str, pd.DataFrame], swapped: np.ndarray
) -> dict[str, dict[str, float]]:
    """Empty unless some captions were swapped and some were not."""
    table: dict[str, dict[str, float]] = {}
    for method, pairs in curricula.items():
        if method == "vanilla" or swapped.all() or not swapped.any():
            continue
        difficulty = pairs["difficulty"].to_numpy()
        table[method] = {"AUROC": round(auroc(difficulty[~swapped], difficulty[swapped]), 4)}
        if METHODS[method].use == "filter":
            left_out = pairs["bucket"].to_numpy() == LEFT_OUT
            table[method]["swapped_left_out"] = round(100 * left_out[swapped].mean(), 2)
            table[method]["others_left_out"] = round(100 * left_out[~swapped].mean(), 2)
    return table


def detection_rows(table: Mapping[str, Mapping[str, float]]) -> list[dict[str, str]]:
    return [
        {"method": method} | {HEADINGS[key]: f"{value:g}" for key, value in own.items()}
        for method, own in table.items()
    ]


def noise_notes(curricula: Mapping[str, pd.DataFrame], swapped: np.ndarray) -> list[str]:
    swaps = f"noise swapped {swapped.sum()} of {len(swapped)} training captions."
    return ([swaps] if swapped.any() else []) + [
        f"{method} left out {(pairs['bucket'] == LEFT_OUT).sum()} of {len(pairs)} training pairs."
        for method, pairs in curricula.items()
        if METHODS[method].use == "filter"
    ]
