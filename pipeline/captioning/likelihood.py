"""How unlikely a trained captioner finds each pair's caption."""

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from ..core.progress import progress_bar
from ..encoders.features import ImageFeatures
from .model_folder import TrainedCaptioner
from .training_set import TrainingSet

PAIRS_AT_ONCE = 100


@torch.inference_mode()
def negative_log_likelihoods(
    trained: TrainedCaptioner, pairs: pd.DataFrame, features: ImageFeatures
) -> np.ndarray:
    """Summed over what training predicts: the caption's first `max_words` words, and END."""
    training_set = TrainingSet(pairs, features, trained.vocabulary)
    by_image = np.argsort(features.rows_of(pairs["image"]), kind="stable")
    sums = np.empty(len(pairs))
    with progress_bar("Scoring pairs", len(pairs), "pair") as bar:
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            chosen = by_image[start : start + PAIRS_AT_ONCE]
            batch = training_set.batch(chosen, trained.model.feature_mean.device)
            losses = functional.cross_entropy(trained.model(batch), batch.targets, reduction="none")
            starts = batch.lengths.cumsum() - batch.lengths
            sums[chosen] = np.add.reduceat(losses.double().cpu().numpy(), starts)
            bar.update(len(chosen))
    return sums
