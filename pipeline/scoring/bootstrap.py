"""Bootstrap-CL: the trained vanilla captioner's negative log-likelihood. Low is easy."""

from pathlib import Path

import pandas as pd

from ..datasets.table import PairTable
from ..encoders.features import ImageFeatures
from .settings import ScorerSettings


def score_bootstrap(
    table: PairTable, settings: ScorerSettings, model: Path, features: Path
) -> pd.DataFrame:
    # Seconds of imports, which the other scorers need not wait for.
    from ..captioning.likelihood import negative_log_likelihoods
    from ..captioning.model_folder import TrainedCaptioner

    trained = TrainedCaptioner.load(model)
    losses = negative_log_likelihoods(trained, table.pairs, ImageFeatures(features))
    return pd.DataFrame({"score": losses, "difficulty": losses})
