"""How well each method's score finds the captions that `noise` swapped."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..curation.reasons import KEEP
from ..curriculum.buckets import LEFT_OUT
from ..evaluation.auroc import auroc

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
        if _drops(pairs):
            left_out = (pairs["bucket"].to_numpy() == LEFT_OUT) | _moved(pairs)
            table[method]["swapped_left_out"] = round(100 * left_out[swapped].mean(), 2)
            table[method]["others_left_out"] = round(100 * left_out[~swapped].mean(), 2)
    return table


def detection_rows(table: Mapping[str, Mapping[str, float]]) -> list[dict[str, str]]:
    return [
        {"method": method} | {HEADINGS[key]: f"{value:g}" for key, value in own.items()}
        for method, own in table.items()
    ]


def noise_notes(curricula: Mapping[str, pd.DataFrame], swapped: np.ndarray) -> list[str]:
    notes = [f"noise made {swapped.sum()} of {len(swapped)} training captions wrong."]
    notes = notes if swapped.any() else []
    for method, pairs in curricula.items():
        if _drops(pairs):
            left_out, moved = (pairs["bucket"] == LEFT_OUT).sum(), _moved(pairs).sum()
            also = f", and moved {moved} captions to other photos" if moved else ""
            notes.append(f"{method} left out {left_out} of {len(pairs)} training pairs{also}.")
    return notes


def reference_doubts(findings: Mapping[str, pd.DataFrame]) -> list[str]:
    references = findings.get("references")
    if references is None or not (doubted := int((references["action"] != KEEP).sum())):
        return []
    return [f"{doubted} of {len(references)} validation and test captions are in doubt, but count."]


def _drops(pairs: pd.DataFrame) -> bool:
    """Whether the method leaves pairs out, or would have, had it found any wrong."""
    return "action" in pairs or bool((pairs["bucket"] == LEFT_OUT).any())


def _moved(pairs: pd.DataFrame) -> np.ndarray:
    return (
        pairs["moved_to"].notna().to_numpy() if "moved_to" in pairs else np.zeros(len(pairs), bool)
    )
