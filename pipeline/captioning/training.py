"""The training loop that every method shares. Only the curriculum that it is handed differs."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import torch

from ..curriculum.pacing import PACING_RULES, Pacing
from ..curriculum.plan import Curriculum
from ..encoders.features import ImageFeatures
from ..errors import InputError
from ..evaluation.references import References
from ..hardware import best_device, keep_freed_memory, make_repeatable
from ..progress import progress_bar, tell
from .batch import Batch
from .captioner import Captioner, Sizes
from .decoding import caption_images
from .model_folder import TrainedCaptioner, build_captioner
from .optimisation import Learner
from .settings import ModelSettings, TrainSettings, VocabularySettings
from .training_set import TrainingSet
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Recipe:
    vocabulary: VocabularySettings
    model: ModelSettings
    train: TrainSettings


def train_captioner(
    curriculum: Curriculum,
    features: ImageFeatures,
    validation: References,
    recipe: Recipe,
    seed: int,
) -> tuple[TrainedCaptioner, pd.DataFrame]:
    """The checkpoint with the best greedy validation CIDEr, and the validation curve."""
    keep_freed_memory()
    make_repeatable(seed)
    vocabulary = Vocabulary.count(curriculum.pairs["caption"], recipe.vocabulary)
    training_set = TrainingSet(curriculum.pairs, features, vocabulary)
    sample = training_set.sample_regions()
    sizes = Sizes(sample.shape[1], sample.shape[2], len(vocabulary), vocabulary.max_words)
    model = build_captioner(recipe.model, sizes)
    model.measure_features(sample)

    def validate(candidate: Captioner) -> float:
        captions = caption_images(candidate, vocabulary, features, validation.images, beam=1)
        return validation.cider(captions)

    buckets = curriculum.pairs["bucket"].to_numpy()
    pacing = PACING_RULES[curriculum.pacing](buckets, recipe.train.patience)
    best, curve = fit(model, training_set, pacing, validate, recipe.train, seed)
    return TrainedCaptioner(best, recipe.model, vocabulary, features.recipe), curve


def fit(
    model: Captioner,
    training_set: TrainingSet,
    pacing: Pacing,
    validate: Callable[[Captioner], float],
    settings: TrainSettings,
    seed: int,
) -> tuple[Captioner, pd.DataFrame]:
    learner = Learner(model, settings)
    rng = np.random.default_rng(seed)

    def epochs_until_validation(active: np.ndarray) -> Iterator[Batch]:
        due = learner.steps + settings.min_steps_per_validation
        while learner.steps < due:
            yield from training_set.epoch(active, settings.batch_pairs, rng, best_device())

    curve = []
    best, best_score = learner.average, -math.inf
    started = time.perf_counter()
    with progress_bar("Training (time left is to the step cap)", settings.max_steps, "step") as bar:
        while not pacing.finished and learner.steps < settings.max_steps:
            phase, active = pacing.phase, pacing.active_pairs()
            losses = []
            for batch in islice(
                epochs_until_validation(active), settings.max_steps - learner.steps
            ):
                losses.append(learner.step(batch))
                bar.update()
            loss = torch.stack(losses).mean().item()
            if not math.isfinite(loss):
                raise InputError(
                    f"The loss is {loss} by step {learner.steps}. Lower train.learning_rate."
                )

            score = validate(learner.average)
            if score > best_score:
                best, best_score = copy.deepcopy(learner.average), score
            if learner.steps < settings.max_steps:  # at the cap, a merge would train nothing
                pacing.report(score)
            curve.append(
                {
                    "step": learner.steps,
                    "seconds": time.perf_counter() - started,
                    "phase": phase,
                    "phases": pacing.phases,
                    "active_pairs": len(active),
                    "loss": loss,
                    "CIDEr": score,
                    "merged": pacing.phase > phase,
                }
            )
            state = f"buckets {pacing.phase}/{pacing.phases}, CIDEr {score:.1f}"
            bar.set_postfix_str(f"{state} (best {best_score:.1f})", refresh=False)
        bar.total = learner.steps

    if pacing.phase < pacing.phases:
        tell(
            f"Warning: train.max_steps ({settings.max_steps}) came before the last merge, so only "
            f"{pacing.phase} of {pacing.phases} buckets were trained on. "
            "Raise it, or lower train.patience or curriculum.L."
        )
    return best, pd.DataFrame(curve)
