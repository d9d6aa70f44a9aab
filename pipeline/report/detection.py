"""How well each method finds the captions that `noise` swapped."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..curation.reasons import KEEP
from ..curriculum.buckets import LEFT_OUT
from ..evaluation.auroc import auroc
from .sections import Section

HEADINGS = {
    "AUROC": "How well it ranks them (AUROC)",
    "swapped_left_out": "Wrong captions set aside",
    "others_left_out": "True captions set aside",
    "swapped_weight": "Mean weight of wrong captions",
    "others_weight": "Mean weight of true captions",
}


def detection(
    curricula: Mapping[str, pd.DataFrame], swapped: np.ndarray
) -> dict[str, dict[str, float]]:
    """Empty unless some captions were swapped and some were not."""
    table: dict[str, dict[str, float]] = {}
    for method, pairs in curricula.items():
        if method == "vanilla" or swapped.all() or not swapped.any():
            continue
        ranking = _ranking(pairs)
        table[method] = {"AUROC": round(auroc(ranking[~swapped], ranking[swapped]), 4)}
        if _drops(pairs):
            left_out = (pairs["bucket"].to_numpy() == LEFT_OUT) | _moved(pairs) | _written(pairs)
            table[method]["swapped_left_out"] = round(100 * left_out[swapped].mean(), 2)
            table[method]["others_left_out"] = round(100 * left_out[~swapped].mean(), 2)
        if "weight" in pairs:
            table[method]["swapped_weight"] = round(pairs["weight"][swapped].mean(), 2)
            table[method]["others_weight"] = round(pairs["weight"][~swapped].mean(), 2)
    return table


def detection_section(table: Mapping[str, Mapping[str, float]]) -> Section:
    rows = [
        {"Method": method}
        | {HEADINGS[k]: f"{v:.0f}%" if "left_out" in k else f"{v:.2f}" for k, v in own.items()}
        for method, own in sorted(table.items(), key=lambda item: -item[1]["AUROC"])
    ]
    note = (
        "AUROC is the chance that a method calls a wrong caption harder than a true one or, if it "
        "has no order, doubts it more: 1 is perfect, and 0.5 is guessing. A caption is set aside "
        "if it is left out, moved or rewritten."
    )
    return Section("Finding the swapped captions", rows=rows, note=note)


def noise_notes(swapped: np.ndarray) -> list[str]:
    made = (
        f"{swapped.sum()} of {len(swapped)} training captions were made wrong on purpose (noise)."
    )
    return [made] if swapped.any() else []


def changes(pairs: pd.DataFrame) -> str:
    """What a method did to the training pairs, if it may leave any out or change them."""
    if not _drops(pairs):
        return ""
    done = [f"left out {(pairs['bucket'] == LEFT_OUT).sum()} of {len(pairs)} training pairs"]
    if moved := _moved(pairs).sum():
        done.append(f"moved {moved} captions to other photos")
    if "written" in pairs:
        done.append(f"trained on {_written(pairs).sum()} model-written captions")
    return f"Here it {', and '.join(done)}."


def reference_doubts(findings: Mapping[str, pd.DataFrame]) -> list[str]:
    references = findings.get("references")
    if references is None or not (doubted := int((references["action"] != KEEP).sum())):
        return []
    counted = f"{doubted} of {len(references)} validation and test captions"
    return [f"{counted} may be wrong. They still count in the scores."]


def _ranking(pairs: pd.DataFrame) -> np.ndarray:
    """What the method goes by. `filter` has a score too, which decides nothing."""
    is_ordered = pairs["bucket"].max() > 1 or "level" in pairs
    return pairs["difficulty" if is_ordered or "doubt" not in pairs else "doubt"].to_numpy()


def _drops(pairs: pd.DataFrame) -> bool:
    """Whether the method leaves pairs out, or would have, had it found any wrong."""
    would = "written" in pairs or ("action" in pairs and "weight" not in pairs)
    return would or bool((pairs["bucket"] == LEFT_OUT).any())


def _moved(pairs: pd.DataFrame) -> np.ndarray:
    return (
        pairs["moved_to"].notna().to_numpy() if "moved_to" in pairs else np.zeros(len(pairs), bool)
    )


def _written(pairs: pd.DataFrame) -> np.ndarray:
    return pairs["written"].to_numpy(bool) if "written" in pairs else np.zeros(len(pairs), bool)
