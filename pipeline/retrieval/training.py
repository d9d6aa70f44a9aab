"""Train a retrieval model, and keep the epoch with the best sum of the six validation recalls."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..core.errors import InputError
from ..core.hardware import make_repeatable, mixed_precision, reseed, to_device
from ..core.progress import tell
from ..pairs.vocabulary import Vocabulary, VocabularySettings
from ..training.checkpoint import Checkpoint
from ..training.learner import Optimisation
from ..training.loop import Round, Task, TrainingLoop
from .adapter import contrastive_loss
from .collection import Collection
from .hyperparameters import VseSettings, VseTrainSettings
from .ranks import RECALLS, chance_of_winning, ranks_of
from .retriever import (
    AdapterRetriever,
    PlainRetriever,
    Retriever,
    Trainable,
    VseRetriever,
    by_direction,
)
from .vse import Standardised, Vse, hinge_loss

LEARNING_RATE_DECAY = 0.1
SIGNIFICANCE = 0.01


def new_retriever(
    training: Collection,
    settings: VseSettings,
    feature_recipe: dict[str, Any],
    vgg_fc7: dict[str, Tensor] | None = None,
) -> Trainable:
    if settings.is_adapter:
        adapter = AdapterRetriever(settings, feature_recipe, training.vectors.shape[1])
        try:
            adapter.words(training.captions[:1])
        except InputError as error:
            raise InputError(
                f"An adapter needs retrieval.encoder to read texts. {error}"
            ) from error
        return adapter
    counting = VocabularySettings(min_count=settings.min_count, max_words=settings.max_words)
    vocabulary = Vocabulary.count(training.captions, counting, "retrieval.model.min_count")
    model = Vse(settings, len(vocabulary), training.vectors.shape[1], vgg=vgg_fc7 is not None)
    if isinstance(model.image_input, Standardised):
        model.image_input.measure(torch.as_tensor(training.vectors))
    elif vgg_fc7:
        model.image_input.fc7.load_state_dict(vgg_fc7)
    return VseRetriever(model, settings, vocabulary, feature_recipe)


def _found(retriever: Retriever, validation: Collection) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each direction, each query's photo and whether it counts for each of the recalls."""
    for direction, (queries, targets) in by_direction(retriever.embed(validation)).items():
        owners = validation.owners(direction)
        yield owners[0], ranks_of(queries @ targets.T, *owners)[:, None] < np.array(RECALLS)


def validation_score(retriever: Retriever, validation: Collection) -> float:
    return sum(100 * sum(found.mean(0).tolist()) for _, found in _found(retriever, validation))


class Ranking(Task[nn.Module, np.ndarray]):
    """A round is an epoch, whose batches and dropout follow from its number."""

    name = "Training retrieval"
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
        self._is_adapter, self._epoch = isinstance(retriever, AdapterRetriever), 1
        self.most_steps = settings.epochs * len(self._epoch_batches())

    def plan(self, step: int) -> Sequence[np.ndarray]:
        reseed(self._settings.seed, self._epoch)
        return self._epoch_batches() if self._epoch <= self._settings.epochs else []

    def _epoch_batches(self) -> list[np.ndarray]:
        """Whole passes over the pairs: one, or more where one is too few steps to learn from."""
        settings, pairs = self._settings, len(self._words)
        rng = np.random.default_rng([settings.seed, self._epoch])
        size = settings.adapter_batch_pairs if self._is_adapter else settings.batch_pairs
        batches = math.ceil(pairs / size)
        passes = range(math.ceil(settings.min_steps_per_epoch / batches))
        return [batch for _ in passes for batch in np.array_split(rng.permutation(pairs), batches)]

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[np.ndarray]:
        return plan

    def loss(self, model: nn.Module, batch: np.ndarray, step: int) -> tuple[Tensor, Tensor]:
        owners, device = self._training.photo_of_caption[batch], self._retriever.model.device
        vectors = to_device(self._training.vectors[owners], device)
        words = self._retriever.batch([self._words[pair] for pair in batch])
        with mixed_precision(device):
            photos, captions = model(vectors, words)
        related = to_device(owners[:, None] == owners, device)
        cosines = photos.float() @ captions.float().T
        if self._is_adapter:
            loss = contrastive_loss(cosines, related)
            return loss, loss
        hardest = self._epoch > self._settings.summed_epochs  # from random weights, it can collapse
        loss = hinge_loss(cosines, related, self._settings.margin, hardest)
        # VSE++ sums over the batch, and its limit on the gradient's norm is for that sum.
        return loss * len(batch), loss

    def learning_rate(self, step: int) -> float:
        decay = LEARNING_RATE_DECAY if self._epoch > self._settings.decay_epoch else 1
        return self._settings.learning_rate * decay

    def validate(self, model: nn.Module) -> float:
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
    curve = TrainingLoop(Ranking(retriever, training, validation, settings), checkpoint).run()[1]
    if not isinstance(retriever, AdapterRetriever):
        return curve
    untrained = PlainRetriever(retriever.encoder)
    start = {"epoch": 0, "seconds": 0.0, "recall_sum": validation_score(untrained, validation)}
    if not is_surely_better(retriever, untrained, validation):
        tell("Training did not clearly help on validation, so the adapter stays untrained.")
        retriever.model.become_the_identity()
    return pd.concat([pd.DataFrame([start]), curve], ignore_index=True)[curve.columns]


def is_surely_better(retriever: Retriever, other: Retriever, validation: Collection) -> bool:
    """By a sign test over the photos. On few of them, the best of many epochs wins by luck."""

    def recalls_by_photo(own: Retriever) -> np.ndarray:
        means = [np.bincount(at, f.sum(1)) / np.bincount(at) for at, f in _found(own, validation)]
        return np.asarray(sum(means))

    gains = (recalls_by_photo(retriever) - recalls_by_photo(other)).round(6)
    return chance_of_winning(int((gains > 0).sum()), int((gains < 0).sum())) < SIGNIFICANCE
