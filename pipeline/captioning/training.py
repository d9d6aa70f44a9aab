"""Train a captioner. Every method shares this, and only its curriculum differs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional

from ..core.hardware import best_device, make_repeatable, mixed_precision, reseed
from ..core.processes import rank, world_size
from ..core.progress import tell
from ..curriculum.pacing import Pacing
from ..curriculum.plan import Curriculum
from ..encoders.features import ImageFeatures
from ..evaluation.references import References
from ..pairs.vocabulary import Vocabulary, VocabularySettings
from ..training.checkpoint import Checkpoint
from ..training.distributed import gathered
from ..training.learner import Optimisation
from ..training.loop import Round, Task, TrainingLoop
from .batch import Batch
from .captioner import Captioner, Sizes
from .decoding import caption_images
from .hyperparameters import ModelSettings, TrainSettings
from .model_folder import TrainedCaptioner, build_captioner
from .training_set import TrainingSet

SCHEDULED_SAMPLING_RISE = 0.05


@dataclass(frozen=True)
class Recipe:
    vocabulary: VocabularySettings
    model: ModelSettings
    train: TrainSettings


def learning_rate_at(step: int, settings: TrainSettings) -> float:
    """A linear warm-up to the peak, then a fall that does not depend on when training ends."""
    progress = step / settings.warmup_steps
    if settings.schedule == "step-decay":
        fall = settings.decay_factor ** ((step - 1) // settings.decay_every)
    else:
        fall = 1 / math.sqrt(progress)
    return settings.learning_rate * min(progress, fall)


def own_word_rate_at(step: int, settings: TrainSettings) -> float:
    rises = (step - 1) // settings.scheduled_sampling_every
    return min(rises * SCHEDULED_SAMPLING_RISE, settings.scheduled_sampling_max)


def optimisation_of(settings: TrainSettings) -> Optimisation:
    return Optimisation(
        settings.max_gradient_norm,
        settings.adam_beta2,
        settings.weight_decay,
        settings.average_decay,
        fused_clipping=True,
    )


def cross_entropy(model: nn.Module, batch: Batch, label_smoothing: float = 0.0) -> Tensor:
    """Per token."""
    with mixed_precision(batch.regions.device):
        logits = model(batch)
    loss = functional.cross_entropy(logits.float(), batch.targets, label_smoothing=label_smoothing)
    return batch.weight * loss


class Captioning(Task[Captioner, Batch]):
    """A round is whole epochs of the pairs that the pacing rule allows, which hears its score."""

    name = "Training (time left is to the step cap)"
    score_name = "CIDEr"
    learning_rate_key = "train.learning_rate"

    def __init__(
        self,
        model: Captioner,
        training_set: TrainingSet,
        pacing: Pacing,
        validate: Callable[[Captioner], float],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.model, self.optimisation = model, optimisation_of(settings)
        self.most_steps = settings.max_steps
        self._training_set, self._pacing, self._validate = training_set, pacing, validate
        self._settings, self._seed, self._rng = settings, seed, np.random.default_rng(seed)

    def plan(self, step: int) -> Sequence[np.ndarray]:
        settings, active = self._settings, self._pacing.active_pairs()
        steps_left = 0 if self._pacing.finished else self.most_steps - step
        plan: list[np.ndarray] = []
        while len(plan) < min(settings.min_steps_per_validation, steps_left):
            plan += self._training_set.epoch(active, settings.batch_pairs, self._rng)
        return plan[: int(min(steps_left, self._pacing.next_merge() - step))]

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[Batch]:
        return self._training_set.batches(plan, best_device())

    def loss(self, model: nn.Module, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        reseed(self._seed, step - 1, rank())
        self.model.own_word_rate = own_word_rate_at(step, self._settings)
        loss = cross_entropy(model, batch, self._settings.label_smoothing)
        return loss, loss

    def learning_rate(self, step: int) -> float:
        return learning_rate_at(step, self._settings)

    def validate(self, model: Captioner) -> float:
        return self._validate(model)

    def end_round(self, ended: Round) -> dict[str, Any]:
        pacing = self._pacing
        phase, active_pairs = pacing.phase, len(pacing.active_pairs())
        if ended.step < self.most_steps:  # at the cap, a merge would train nothing
            pacing.report(ended.score, ended.step)
        elif phase < pacing.phases and rank() == 0:
            tell(
                f"Warning: train.max_steps ({self.most_steps}) came before the last merge, so only "
                f"{phase} of {pacing.phases} buckets were trained on. "
                f"Raise it, or lower {pacing.slowed_by}."
            )
        return {
            "step": ended.step,
            "seconds": ended.seconds,
            "phase": phase,
            "phases": pacing.phases,
            "active_pairs": active_pairs,
            "loss": ended.loss,
            "CIDEr": ended.score,
            "merged": pacing.phase > phase,
        }

    def state(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "pacing": self._pacing.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._pacing.restore(state["pacing"])

    def status(self) -> str:
        return f"buckets {self._pacing.phase}/{self._pacing.phases}, "


def train_captioner(
    curriculum: Curriculum,
    features: ImageFeatures,
    validation: References,
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> tuple[TrainedCaptioner, pd.DataFrame]:
    """The weights with the best greedy validation CIDEr, and the validation curve."""
    make_repeatable(seed)
    vocabulary = Vocabulary.count(curriculum.pairs["caption"], recipe.vocabulary)
    training_set = TrainingSet(curriculum.training_pairs(), features, vocabulary)
    sample = training_set.sample_regions()
    _, regions, width = sample.shape
    sizes = Sizes(regions, width, len(vocabulary), vocabulary.max_words, training_set.levels)
    model = build_captioner(recipe.model, sizes)
    model.measure_features(sample)

    def validate(candidate: Captioner) -> float:
        images = validation.images[rank() :: world_size()]
        own = caption_images(candidate, vocabulary, features, images, beam=1) if images else {}
        captions = {image: caption for part in gathered(own) for image, caption in part.items()}
        return gathered(validation.cider(captions))[0]  # one score, so that all ranks merge alike

    pacing = curriculum.start(recipe.train.patience)
    task = Captioning(model, training_set, pacing, validate, recipe.train, seed)
    best, curve = TrainingLoop(task, checkpoint).run()
    return TrainedCaptioner(best, recipe.model, vocabulary, features.recipe), curve
