"""What the training of any captioner shares: its rounds, its learning rate and its validation."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.processes import rank, world_size
from ..core.progress import tell
from ..curriculum.batches import epoch_batches
from ..curriculum.pacing import Pacing, even_steps
from ..evaluation.references import References
from ..training.distributed import gathered
from ..training.learner import Model, Optimisation
from ..training.loop import Batch, Round, Task
from .hyperparameters import TrainSettings


def learning_rate_at(step: int, settings: TrainSettings) -> float:
    """A linear warm-up to the peak, then a fall that does not depend on when training ends."""
    progress = step / settings.warmup_steps
    if settings.schedule == "step-decay":
        fall = settings.decay_factor ** ((step - 1) // settings.decay_every)
    else:
        fall = 1 / math.sqrt(progress)
    return settings.learning_rate * min(progress, fall)


def optimisation_of(settings: TrainSettings) -> Optimisation:
    return Optimisation(
        settings.max_gradient_norm,
        settings.adam_beta2,
        settings.weight_decay,
        settings.average_decay,
        fused_clipping=True,
    )


def validation_cider(
    validation: References, caption: Callable[[list[str]], dict[str, str]]
) -> float:
    """Each rank captions its share. All get one score, so that they merge alike."""
    images = validation.images[rank() :: world_size()]
    parts = gathered(caption(images) if images else {})
    return gathered(validation.cider({i: text for part in parts for i, text in part.items()}))[0]


def own_share(pairs: np.ndarray, tokens_of_pair: np.ndarray) -> tuple[np.ndarray, float]:
    """This rank's part of a batch, and the weight that makes the ranks' mean loss the batch's."""
    own = np.array_split(pairs, world_size())[rank()]
    weight = world_size() * int(tokens_of_pair[own].sum()) / int(tokens_of_pair[pairs].sum())
    # A rank with no pair must still join the exchange of gradients.
    return own if len(own) else pairs[:1], weight


def parts_of(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Captioning(Task[Model, Batch]):
    """A round is epochs of the pairs that the pacing rule allows, which hears its score.

    It ends within an epoch for a merge, or to give a short run its `min_validations`.
    """

    name = "Training (time left is to the step cap)"
    score_name = "CIDEr"
    learning_rate_key = "train.learning_rate"
    item = "pair"

    def __init__(
        self,
        model: Model,
        image_of_pair: np.ndarray,
        pacing: Pacing,
        validate: Callable[[Model], float],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.model, self.optimisation = model, optimisation_of(settings)
        self.most_steps = settings.max_steps
        self._image_of_pair, self._pacing, self._validate = image_of_pair, pacing, validate
        self._settings, self._seed, self._rng = settings, seed, np.random.default_rng(seed)
        self._batches_done = 0  # of the epoch that the generator draws next

    def plan(self, step: int) -> Sequence[np.ndarray]:
        if self._pacing.finished or step >= self.most_steps:
            return []
        settings, active = self._settings, self._pacing.active_pairs()
        due_steps = even_steps(self.most_steps, settings.min_validations)
        until_due = min(due for due in due_steps if due > step) - step
        until_merge = self._pacing.next_merge() - step

        plan: list[np.ndarray] = []
        while len(plan) < min(settings.min_steps_per_validation, until_due):
            before_epoch = self._rng.bit_generator.state
            epoch = epoch_batches(self._image_of_pair, active, settings.batch_pairs, self._rng)
            plan += epoch[self._batches_done :]
            self._batches_done = 0
        if until_due < min(len(plan), until_merge):  # the next round goes on with this epoch
            self._rng.bit_generator.state = before_epoch
            self._batches_done = len(epoch) - (len(plan) - until_due)
        return plan[: int(min(until_due, until_merge))]

    def learning_rate(self, step: int) -> float:
        return learning_rate_at(step, self._settings)

    def validate(self, model: Model) -> float:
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
        if merged := pacing.phase > phase:
            self._batches_done = 0
        return {
            "step": ended.step,
            "seconds": ended.seconds,
            "phase": phase,
            "phases": pacing.phases,
            "active_pairs": active_pairs,
            "loss": ended.loss,
            "CIDEr": ended.score,
            "merged": merged,
        }

    def state(self) -> dict[str, Any]:
        return {
            "rng": self._rng.bit_generator.state,
            "batches_done": self._batches_done,
            "pacing": self._pacing.state(),
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._batches_done = state.get("batches_done", 0)
        self._pacing.restore(state["pacing"])

    def status(self) -> str:
        return f"buckets {self._pacing.phase}/{self._pacing.phases}, "
