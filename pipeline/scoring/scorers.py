"""The scorers that a method can name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..datasets.table import PairTable
from ..errors import InputError
from .addup import score_addup
from .bootstrap import score_bootstrap
from .controls import score_constant, score_random
from .matching import score_matching
from .retrieval import score_uncertainty, score_vse_cosine
from .settings import ScoreSettings
from .similarity import score_similarity


@dataclass(frozen=True)
class Teacher:
    """The folders of a model that was trained on the pairs, and of the features that it reads."""

    model: Path
    features: Path


# Each returns a row per pair, with `score` (its own measure) and `difficulty` (low is easy).
# These take the section of `score` that has their name.
SCORERS: dict[str, Callable[[PairTable, Any], pd.DataFrame]] = {
    "constant": score_constant,
    "random": score_random,
    "simi": score_similarity,
    "simi-clip": score_similarity,
    "simi-vilt": score_matching,
    "simi-vilt-cc": score_matching,
    "simi-vilt-fl": score_matching,
    "addup": score_addup,
}
# These also take a teacher's folders.
TAUGHT_SCORERS: dict[str, Callable[[PairTable, Any, Path, Path], pd.DataFrame]] = {
    "bootstrap": score_bootstrap,
    "simi-vse": score_vse_cosine,
    "uncertainty": score_uncertainty,
}


def score_pairs(
    scorer: str, table: PairTable, settings: ScoreSettings, teacher: Teacher | None = None
) -> pd.DataFrame:
    if scorer in SCORERS:
        scores = SCORERS[scorer](table, settings.of(scorer))
    elif teacher is None:
        raise InputError(f"The scorer {scorer} needs a trained model.")
    else:
        scores = TAUGHT_SCORERS[scorer](table, settings.of(scorer), teacher.model, teacher.features)
    return table.pairs[["image", "caption"]].reset_index(drop=True).join(scores)
