"""The scorers that a method can name."""

from collections.abc import Callable

import pandas as pd

from ..datasets.table import PairTable
from .controls import score_constant, score_random
from .settings import ScoreSettings
from .similarity import score_similarity

# Each returns a row per pair, with `score` (its own measure) and `difficulty` (low is easy).
SCORERS: dict[str, Callable[[PairTable, ScoreSettings], pd.DataFrame]] = {
    "constant": score_constant,
    "random": score_random,
    "simi": score_similarity,
}


def score_pairs(scorer: str, table: PairTable, settings: ScoreSettings) -> pd.DataFrame:
    scores = SCORERS[scorer](table, settings)
    return table.pairs[["image", "caption"]].reset_index(drop=True).join(scores)
