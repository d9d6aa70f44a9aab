"""How unlikely a trained captioner finds each pair's caption."""

import numpy as np
import torch
from torch.nn import functional

from ..core.progress import progress_bar
from .captioner import Captioner
from .training_set import TrainingSet

PAIRS_AT_ONCE = 100


@torch.inference_mode()
def negative_log_likelihoods(model: Captioner, training_set: TrainingSet) -> np.ndarray:
    """Summed over what training predicts: the caption's first `max_words` words, and END."""
    by_image = np.argsort(training_set.row_of_pair, kind="stable")
    sums = np.empty(len(by_image))
    with progress_bar("Scoring pairs", len(sums), "pair") as bar:
        for start in range(0, len(sums), PAIRS_AT_ONCE):
            chosen = by_image[start : start + PAIRS_AT_ONCE]
            batch = training_set.batch(chosen, model.feature_mean.device)
            losses = functional.cross_entropy(model(batch), batch.targets, reduction="none")
            starts = batch.lengths.cumsum() - batch.lengths
            sums[chosen] = np.add.reduceat(losses.double().cpu().numpy(), starts)
            bar.update(len(chosen))
    return sums
