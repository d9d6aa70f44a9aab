"""Train VSE++, and keep the epoch with the best sum of the six validation recalls."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..core.hardware import (
    best_device,
    make_repeatable,
    mixed_precision,
    reseed,
    to_device,
)
from ..pairs.vocabulary import Vocabulary, VocabularySettings
from ..training.checkpoint import Checkpoint
from ..training.learner import Optimisation
from ..training.loop import Round, Task, TrainingLoop
from .collection import Collection
from .hyperparameters import VseSettings, VseTrainSettings
from .ranks import ranks_of, recall_sum
from .retriever import Retriever, by_direction
from .vse import Standardised, Vse, hinge_loss, pack

LEARNING_RATE_DECAY = 0.1


def new_retriever(
    training: Collection,
    settings: VseSettings,
    feature_recipe: dict[str, Any],
    vgg_fc7: dict[str, Tensor] | None = None,
) -> Retriever:
    counting = VocabularySettings(min_count=settings.min_count, max_words=settings.max_words)
    vocabulary = Vocabulary.count(training.captions, counting, "retrieval.model.min_count")
    model = Vse(settings, len(vocabulary), training.vectors.shape[1], vgg=vgg_fc7 is not None)
    if isinstance(model.image_input, Standardised):
        model.image_input.measure(torch.as_tensor(training.vectors))
    elif vgg_fc7:
        model.image_input.fc7.load_state_dict(vgg_fc7)
    return Retriever(model.to(best_device()), settings, vocabulary, feature_recipe)


def validation_score(retriever: Retriever, validation: Collection) -> float:
    return sum(
        recall_sum(ranks_of(queries @ targets.T, *validation.owners(direction)))
        for direction, (queries, targets) in by_direction(retriever.embed(validation)).items()
    )


class Ranking(Task[Vse, np.ndarray]):
    """A round is an epoch, whose batches and dropout follow from its number."""

    name = "Training VSE++"
    score_name = "recall_sum"
    learning_rate_key = "retrieval.train.learning_rate"

    def __init__(
        self,
        retriever: Retriever,
        training: Collection,
        validation: Collection,
        settings: VseTrainSettings,
    ) -> None:
        self.model, self.optimisation = retriever.model, Optimisation(settings.max_gradient_norm)
        self._retriever, self._training, self._validation = retriever, training, validation
        self._settings, self._words = settings, retriever.words(training.captions)
        self._epoch = 1
        self.most_steps = settings.epochs * len(self._epoch_batches())

    def plan(self, step: int) -> Sequence[np.ndarray]:
        reseed(self._settings.seed, self._epoch)
        return self._epoch_batches() if self._epoch <= self._settings.epochs else []

    def _epoch_batches(self) -> list[np.ndarray]:
        """Whole passes over the pairs: one, or more where one is too few steps to learn from."""
        settings, pairs = self._settings, len(self._words)
        rng = np.random.default_rng([settings.seed, self._epoch])
        batches = math.ceil(pairs / settings.batch_pairs)
        passes = range(math.ceil(settings.min_steps_per_epoch / batches))
        return [batch for _ in passes for batch in np.array_split(rng.permutation(pairs), batches)]

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[np.ndarray]:
        return plan

    def loss(self, model: nn.Module, batch: np.ndarray, step: int) -> tuple[Tensor, Tensor]:
        owners, device = self._training.photo_of_caption[batch], self.model.device
        vectors = to_device(self._training.vectors[owners], device)
        with mixed_precision(device):
            photos, captions = model(vectors, pack([self._words[pair] for pair in batch], device))
        related = to_device(owners[:, None] == owners, device)
        hardest = self._epoch > self._settings.summed_epochs  # from random weights, it can collapse
        cosines = photos.float() @ captions.float().T
        loss = hinge_loss(cosines, related, self._settings.margin, hardest)
        # VSE++ sums over the batch, and its limit on the gradient's norm is for that sum.
        return loss * len(batch), loss

    def learning_rate(self, step: int) -> float:
        decay = LEARNING_RATE_DECAY if self._epoch > self._settings.decay_epoch else 1
        return self._settings.learning_rate * decay

    def validate(self, model: Vse) -> float:
        return validation_score(self._retriever, self._validation)

    def end_round(self, ended: Round) -> dict[str, Any]:
        row = {"epoch": self._epoch, "seconds": ended.seconds, "loss": ended.loss}
        self._epoch += 1
        return row | {self.score_name: ended.score}

    def state(self) -> dict[str, Any]:
        return {"epoch": self._epoch}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._epoch = state["epoch"]


def fit(
    retriever: Retriever,
    training: Collection,
    validation: Collection,
    settings: VseTrainSettings,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Leaves the best weights in `retriever`, and returns the validation curve."""
    make_repeatable(settings.seed)
    return TrainingLoop(Ranking(retriever, training, validation, settings), checkpoint).run()[1]
