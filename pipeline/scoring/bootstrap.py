"""Bootstrap-CL: the trained vanilla captioner's negative log-likelihood. Low is easy."""

import pandas as pd

from ..encoders.features import ImageFeatures
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings, Teacher


def score_bootstrap(table: PairTable, settings: ScorerSettings, teacher: Teacher) -> pd.DataFrame:
    # Seconds of imports, which the other scorers need not wait for.
    from ..captioning.model_folder import load_captioner

    trained = load_captioner(teacher.model)
    losses = trained.negative_log_likelihoods(table.pairs, ImageFeatures(teacher.features))
    return pd.DataFrame({"score": losses, "difficulty": losses})


SCORERS = {"bootstrap": Scorer(score_bootstrap, teacher="vanilla")}
