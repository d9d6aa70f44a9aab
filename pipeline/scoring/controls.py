"""Scores that know nothing about a pair."""

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from .settings import ScoreSettings


def score_constant(table: PairTable, settings: ScoreSettings) -> pd.DataFrame:
    zeros = np.zeros(len(table.pairs))
    return pd.DataFrame({"score": zeros, "difficulty": zeros})


def score_random(table: PairTable, settings: ScoreSettings) -> pd.DataFrame:
    draws = np.random.default_rng(settings.random.seed).random(len(table.pairs))
    return pd.DataFrame({"score": draws, "difficulty": draws})
