"""Train a captioner from nothing. Every method shares this, and only its plan differs."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional

from ..core.hardware import best_device, make_repeatable, mixed_precision, reseed
from ..core.processes import rank
from ..curriculum.plan import Plan
from ..encoders.features import ImageFeatures
from ..evaluation.references import References
from ..pairs.vocabulary import Vocabulary
from ..training.checkpoint import Checkpoint
from ..training.learner import accumulated
from ..training.loop import TrainingLoop
from .batch import Batch
from .captioner import Captioner, Sizes
from .decoding import caption_images
from .hyperparameters import Recipe, TrainSettings
from .model_folder import TrainedCaptioner, build_captioner
from .rounds import Rounds, rounds_of
from .task import Captioning, validation_cider
from .training_set import Share, TrainingSet

SCHEDULED_SAMPLING_RISE = 0.05


def own_word_rate_at(step: int, settings: TrainSettings) -> float:
    rises = (step - 1) // settings.scheduled_sampling_every
    return min(rises * SCHEDULED_SAMPLING_RISE, settings.scheduled_sampling_max)


def cross_entropy(model: nn.Module, batch: Batch, label_smoothing: float = 0.0) -> Tensor:
    """Per token."""
    with mixed_precision(batch.regions.device):
        logits = model(batch)
    loss_of = partial(functional.cross_entropy, label_smoothing=label_smoothing)
    if batch.token_weights is None:
        return batch.weight * loss_of(logits.float(), batch.targets)
    losses = loss_of(logits.float(), batch.targets, reduction="none")
    return batch.weight * (losses * batch.token_weights).mean()


class CrossEntropy(Captioning[Captioner, Share]):
    def __init__(
        self,
        model: Captioner,
        training_set: TrainingSet,
        rounds: Rounds,
        validate: Callable[[Captioner], list[float]],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        super().__init__(model, rounds, validate, settings, seed)
        self._training_set = training_set

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[Share]:
        return self._training_set.batches(plan, best_device())

    def loss(self, model: nn.Module, batch: Share, step: int) -> tuple[Tensor, Tensor]:
        reseed(self._seed, step - 1, rank())
        self.model.own_word_rate = own_word_rate_at(step, self._settings)
        loss_of = partial(cross_entropy, model, label_smoothing=self._settings.label_smoothing)
        loss = accumulated(loss_of, self._training_set.parts(batch, self.at_once))
        return loss, loss


def train_captioner(
    plan: Plan,
    features: ImageFeatures,
    validation: References,
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> tuple[TrainedCaptioner, pd.DataFrame]:
    """The captioner, and its curve of greedy validation CIDEr."""
    assert recipe.vocabulary
    make_repeatable(seed)
    vocabulary = Vocabulary.count(plan.pairs["caption"], recipe.vocabulary)
    training_set = TrainingSet(plan.pairs, features, vocabulary)
    sample = training_set.sample_regions()
    _, regions, width = sample.shape
    sizes = Sizes(regions, width, len(vocabulary), vocabulary.max_words, training_set.levels)
    model = build_captioner(recipe.model, sizes)
    model.measure_features(sample)
    model.measure_words(training_set.word_counts(len(vocabulary)))

    def validate(candidate: Captioner) -> list[float]:
        return validation_cider(
            validation, lambda images: caption_images(candidate, vocabulary, features, images, 1)
        )

    rounds = rounds_of(plan, recipe.train, seed, shares_photos=features.has_regions)
    task = CrossEntropy(model, training_set, rounds, validate, recipe.train, seed)
    kept, curve = TrainingLoop(task, checkpoint).run()
    return TrainedCaptioner(kept, recipe.model, vocabulary, features.recipe), curve
