"""How unlikely a trained captioner finds each pair's caption."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from ..core.device_memory import Halving
from ..core.progress import progress_bar
from .captioner import Captioner
from .task import parts_of
from .training_set import TrainingSet

PAIRS_AT_ONCE = 100


@torch.inference_mode()
def negative_log_likelihoods(model: Captioner, training_set: TrainingSet) -> np.ndarray:
    """Summed over what training predicts: the caption's first `max_words` words, and END."""
    by_image = np.argsort(training_set.row_of_pair, kind="stable")
    sums, halving = np.empty(len(by_image)), Halving("pair")

    def score(pairs: Sequence[int]) -> None:
        batch = training_set.batch(chosen := np.array(pairs), model.feature_mean.device)
        losses = functional.cross_entropy(model(batch), batch.targets, reduction="none")
        starts = batch.lengths.cumsum() - batch.lengths
        sums[chosen] = np.add.reduceat(losses.cpu().double().numpy(), starts)

    with progress_bar("Scoring pairs", len(sums), "pair") as bar:
        for part in parts_of(by_image, PAIRS_AT_ONCE):
            halving.in_parts(score, part.tolist())
            bar.update(len(part))
    return sums
