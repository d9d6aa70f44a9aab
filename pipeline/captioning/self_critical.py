"""Self-critical sequence training (Rennie et al., 2017), which follows cross-entropy.

The model samples captions, and learns from each by how far its CIDEr-D lies above a baseline. The
baseline is the mean of the photo's other samples (Luo, 2020), as in ImageCaptioning.pytorch.
"""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor, nn
from torch.nn import functional

from ..core.device_memory import Halving
from ..core.hardware import best_device, mixed_precision, reseed, to_device
from ..core.processes import rank
from ..curriculum.buckets import LEFT_OUT
from ..curriculum.plan import Plan
from ..encoders.features import ImageFeatures
from ..evaluation.references import CiderD, References
from ..pairs.vocabulary import END, SPECIAL_WORDS, Vocabulary, split_words
from ..training.checkpoint import Checkpoint
from ..training.learner import accumulated
from ..training.loop import Round, Task, TrainingLoop
from .batch import Batch, mask_on
from .captioner import Captioner
from .decoding import caption_images, forbidden_words, sample_captions
from .hyperparameters import TrainSettings
from .model_folder import TrainedCaptioner
from .task import optimisation_of, own_share, parts_of, validation_cider

SAMPLES = 5  # of each photo
WARMUP_STEPS = 50  # the optimiser starts afresh


class Reward:
    """CIDEr-D with the training set's document frequencies.

    The end token counts as a word. Without it, a model learns to end on "with a", which is frequent
    in the middle of references.
    """

    def __init__(self, references: Sequence[Sequence[str]], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._references = [[_ended(split_words(text)) for text in own] for own in references]
        self._cider = CiderD(self._references)

    def __call__(self, photo: int, captions: Sequence[Sequence[int]]) -> list[float]:
        # Weighed anew each time: kept, those of COCO would take gigabytes.
        references = list(map(self._cider.weigh, self._references[photo]))
        texts = [_ended(self._vocabulary.words[word] for word in own) for own in captions]
        scores = {text: self._cider.score(text, references) for text in set(texts)}
        return [scores[text] for text in texts]


def _ended(words: Iterable[str]) -> str:
    return " ".join([*words, SPECIAL_WORDS[END]])


def advantages(rewards: np.ndarray) -> np.ndarray:
    """`rewards` (photos, samples), each less the mean of its photo's others."""
    others = (rewards.sum(1, keepdims=True) - rewards) / (rewards.shape[1] - 1)
    return np.asarray(rewards - others)


def policy_loss(model: nn.Module, batch: Batch, advantage: np.ndarray, forbidden: Tensor) -> Tensor:
    """Per token, under the distribution that the captions were sampled from."""
    with mixed_precision(batch.regions.device):
        logits = model(batch)
    logits = logits.float().masked_fill(forbidden[batch.positions], -math.inf)
    losses = functional.cross_entropy(logits, batch.targets, reduction="none")
    by_token = advantage.ravel().repeat(batch.lengths).astype(np.float32)
    return (losses * to_device(by_token, losses.device)).mean()


class SelfCritical(Task[Captioner, np.ndarray]):
    """A round is whole passes over the photos. The rate falls to zero at the last step."""

    name = "Self-critical training"
    score_name = "CIDEr"
    learning_rate_key = "train.self_critical_learning_rate"
    item = "photo"

    def __init__(
        self,
        trained: TrainedCaptioner,
        pairs: pd.DataFrame,
        features: ImageFeatures,
        validate: Callable[[Captioner], list[float]],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.model, self.optimisation = trained.model, optimisation_of(settings)
        self.most_steps, self.keeps_best = settings.self_critical_steps, settings.keeps_best
        references = pairs.groupby("image", sort=False)["caption"].agg(list)
        self._reward = Reward(references.tolist(), trained.vocabulary)
        self._features, self._rows = features, features.rows_of(references.index)
        self._forbidden = forbidden_words(self.model.sizes, best_device())
        self._validate, self._settings = validate, settings
        self._sampling = Halving("photo")
        self._seed, self._rng = seed, np.random.default_rng([seed, 1])

    def plan(self, step: int) -> Sequence[np.ndarray]:
        steps_left, photos = self.most_steps - step, len(self._rows)
        batches = math.ceil(photos / max(1, self._settings.batch_pairs // SAMPLES))
        plan: list[np.ndarray] = []
        while len(plan) < min(self._settings.min_steps_per_validation, steps_left):
            plan += np.array_split(self._rng.permutation(photos), batches)
        return plan[:steps_left]

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[np.ndarray]:
        return plan

    def loss(self, model: nn.Module, batch: np.ndarray, step: int) -> tuple[Tensor, Tensor]:
        reseed(self._seed, step - 1, rank(), 1)
        self.model.eval()  # with dropout, the gradient would be of another model than the samples
        photos, weight = own_share(batch, np.ones_like(self._rows))
        rows = self._rows[photos]
        samples = list(chain.from_iterable(self._sampling.in_parts(self._sample, rows.tolist())))
        rewards = np.array(list(map(self._reward, photos, samples)))
        advantage = advantages(rewards)
        tokens = sum(len(caption) + 1 for own in samples for caption in own)

        def loss_of(part: np.ndarray) -> Tensor:
            regions, mask = self._features.regions(rows[part]), self._features.mask(rows[part])
            sampled = Batch.collate(regions, [samples[i] for i in part], best_device(), mask)
            loss = policy_loss(model, sampled, advantage[part], self._forbidden)
            return weight * (len(sampled.targets) / tokens) * loss

        objective = accumulated(loss_of, parts_of(np.arange(len(rows)), self.at_once))
        return objective, objective.new_full((), -weight * rewards.mean())

    def _sample(self, rows: Sequence[int]) -> list[list[list[int]]]:
        device, chosen = best_device(), np.array(rows)
        regions = to_device(self._features.regions(chosen), device)
        mask = mask_on(device, self._features.mask(chosen))
        with mixed_precision(device):
            return sample_captions(self.model, regions, SAMPLES, mask)

    def learning_rate(self, step: int) -> float:
        share = min(step / WARMUP_STEPS, 1) * (1 - (step - 1) / self.most_steps)
        return self._settings.self_critical_learning_rate * share

    def validate(self, model: Captioner) -> float:
        return fmean(self._validate(model))

    def end_round(self, ended: Round) -> dict[str, Any]:
        return {
            "step": ended.step,
            "seconds": ended.seconds,
            "loss": ended.loss,
            "CIDEr": ended.score,
        }

    def state(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]


def train_self_critically(
    trained: TrainedCaptioner,
    curve: pd.DataFrame,
    plan: Plan,
    features: ImageFeatures,
    validation: References,
    settings: TrainSettings,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> tuple[TrainedCaptioner, pd.DataFrame]:
    """Goes on from `trained` and its `curve`, with all the pairs that the method keeps.

    With `stop: patience`, `trained` stays the result unless validation finds better weights.
    """

    def validate(model: Captioner) -> list[float]:
        return validation_cider(
            validation, lambda own: caption_images(model, trained.vocabulary, features, own, 1)
        )

    pairs = plan.pairs[(plan.pairs["bucket"] != LEFT_OUT) & (plan.pairs["weight"] > 0)]
    learning = replace(trained, model=copy.deepcopy(trained.model))
    task = SelfCritical(learning, pairs, features, validate, settings, seed)
    best, further = TrainingLoop(task, checkpoint).run()

    last = curve.iloc[-1]
    further = further.assign(
        step=further["step"] + last["step"],
        seconds=further["seconds"] + last["seconds"],
        phase=last["phase"],
        phases=last["phases"],
        active_pairs=len(pairs),
        merged=False,
    )
    if not task.keeps_best or further["CIDEr"].max() > curve["CIDEr"].max():
        trained = replace(trained, model=best)
    both = [curve.assign(self_critical=False), further.assign(self_critical=True)]
    return trained, pd.concat(both, ignore_index=True)
