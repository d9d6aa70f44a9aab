"""Scores that know nothing about a pair."""

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from .settings import RandomSettings, ScorerSettings


def score_constant(table: PairTable, settings: ScorerSettings) -> pd.DataFrame:
    zeros = np.zeros(len(table.pairs))
    return pd.DataFrame({"score": zeros, "difficulty": zeros})


def score_random(table: PairTable, settings: RandomSettings) -> pd.DataFrame:
    draws = np.random.default_rng(settings.seed).random(len(table.pairs))
    return pd.DataFrame({"score": draws, "difficulty": draws})
