"""Scores that know nothing about a pair."""

import numpy as np
import pandas as pd
from pydantic import Field

from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings


class RandomSettings(ScorerSettings):
    seed: int = Field(ge=0)


def score_constant(table: PairTable, settings: ScorerSettings) -> pd.DataFrame:
    zeros = np.zeros(len(table.pairs))
    return pd.DataFrame({"score": zeros, "difficulty": zeros})


def score_random(table: PairTable, settings: RandomSettings) -> pd.DataFrame:
    draws = np.random.default_rng(settings.seed).random(len(table.pairs))
    return pd.DataFrame({"score": draws, "difficulty": draws})


SCORERS = {
    "constant": Scorer(score_constant),
    "random": Scorer(score_random, RandomSettings(seed=0)),
}
