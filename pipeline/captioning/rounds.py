"""The two rules of `train.stop`: which pairs a round of steps trains on, and when training ends.

A validation follows each round.
"""

import math
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ..curriculum.batches import epoch_batches
from ..curriculum.pacing import even_steps
from ..curriculum.plan import Plan
from ..curriculum.stream import Stream
from .hyperparameters import TrainSettings

MOST_VALIDATIONS = 10  # within a budget, unless `min_validations` asks for more


class Rounds(Protocol):
    def after(self, step: int) -> list[np.ndarray]:
        """The pairs of each batch of the next round. None at all ends training."""

    def end(self, step: int, validation_score: float) -> dict[str, Any]:
        """Hear how the round went, and return its `phase`, `active_pairs` and the like."""

    def learning_rate(self, step: int) -> float: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: Mapping[str, Any]) -> None: ...


def rounds_of(plan: Plan, settings: TrainSettings, seed: int, shares_photos: bool = True) -> Rounds:
    """A model that `shares_photos` saves work where a photo's captions are in one batch."""
    photo_of_pair = plan.pairs["image"].factorize()[0]
    if settings.stop == "patience":
        return UntilStalled(plan, photo_of_pair, settings, seed)
    return OnBudget(plan, photo_of_pair if shares_photos else None, settings, seed)


class OnBudget:
    """Every plan gets the same number of full batches, and is validated at the same steps."""

    def __init__(
        self, plan: Plan, photo_of_pair: np.ndarray | None, settings: TrainSettings, seed: int
    ) -> None:
        self._settings, self._is_clocked = settings, bool(plan.merge_steps)
        steps, batch, buckets = settings.steps, settings.batch_pairs, plan.pairs["bucket"]
        self._stream = Stream(
            buckets.to_numpy(), steps * batch, settings.patience, seed, photo_of_pair
        )
        if plan.merge_steps:
            self._stream.merge_at([step * batch for step in plan.merge_steps])
        spaced = min(MOST_VALIDATIONS, steps // settings.min_steps_per_validation)
        self._ends = even_steps(steps, max(settings.min_validations, spaced))

    def after(self, step: int) -> list[np.ndarray]:
        batch = self._settings.batch_pairs
        return [
            np.array([self._stream.row_at(at) for at in range(own * batch, (own + 1) * batch)])
            for own in range(step, self._next_end(step))
        ]

    def end(self, step: int, validation_score: float) -> dict[str, Any]:
        stream, batch = self._stream, self._settings.batch_pairs
        phase = stream.phase_at(step * batch - 1)
        if not self._is_clocked:
            stream.report(validation_score, step * batch, step * batch)
        merged = stream.phase_at(self._next_end(step) * batch - 1) > phase
        return _row(phase, stream.phases, stream.sizes[phase], merged)

    def learning_rate(self, step: int) -> float:
        """A warm-up, the peak, and over the second half a straight fall to nothing."""
        settings = self._settings
        warmup = min(settings.warmup_steps, settings.steps / 2)
        return settings.learning_rate * min(step / warmup, 1, 2 * (1 - (step - 1) / settings.steps))

    def state(self) -> dict[str, Any]:
        return self._stream.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self._stream.restore(state)

    def _next_end(self, step: int) -> int:
        return next((end for end in self._ends if end > step), step)


class UntilStalled:
    """The paper's rule. A round is epochs of the merged pairs, and the pacing hears its score.

    It ends within an epoch for a merge, or to give a short run its `min_validations`.
    """

    def __init__(
        self, plan: Plan, photo_of_pair: np.ndarray, settings: TrainSettings, seed: int
    ) -> None:
        self._pacing, self._photo_of_pair = plan.start(settings.patience), photo_of_pair
        self._settings, self._rng = settings, np.random.default_rng(seed)
        self._batches_done = 0  # of the epoch that the generator draws next

    def after(self, step: int) -> list[np.ndarray]:
        settings, active = self._settings, self._pacing.active_pairs()
        if self._pacing.finished or step >= settings.steps:
            return []
        due_steps = even_steps(settings.steps, settings.min_validations)
        until_due = min(due for due in due_steps if due > step) - step
        until_merge = self._pacing.next_merge() - step

        batches: list[np.ndarray] = []
        while len(batches) < min(settings.min_steps_per_validation, until_due):
            before_epoch = self._rng.bit_generator.state
            epoch = epoch_batches(self._photo_of_pair, active, settings.batch_pairs, self._rng)
            batches += epoch[self._batches_done :]
            self._batches_done = 0
        if until_due < min(len(batches), until_merge):  # the next round goes on with this epoch
            self._rng.bit_generator.state = before_epoch
            self._batches_done = len(epoch) - (len(batches) - until_due)
        return batches[: int(min(until_due, until_merge))]

    def end(self, step: int, validation_score: float) -> dict[str, Any]:
        pacing = self._pacing
        phase, active_pairs = pacing.phase, len(pacing.active_pairs())
        if step < self._settings.steps:  # at the cap, a merge would train nothing
            pacing.report(validation_score, step)
        if merged := pacing.phase > phase:
            self._batches_done = 0
        return _row(phase, pacing.phases, active_pairs, merged)

    def learning_rate(self, step: int) -> float:
        """A linear warm-up to the peak, then a fall that does not depend on when training ends."""
        settings = self._settings
        progress = step / settings.warmup_steps
        if settings.schedule == "step-decay":
            fall = settings.decay_factor ** ((step - 1) // settings.decay_every)
        else:
            fall = 1 / math.sqrt(progress)
        return settings.learning_rate * min(progress, fall)

    def state(self) -> dict[str, Any]:
        own = {"rng": self._rng.bit_generator.state, "batches_done": self._batches_done}
        return own | {"pacing": self._pacing.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rng.bit_generator.state, self._batches_done = state["rng"], state["batches_done"]
        self._pacing.restore(state["pacing"])


def _row(phase: int, phases: int, active_pairs: int, merged: bool) -> dict[str, Any]:
    return {"phase": phase, "phases": phases, "active_pairs": active_pairs, "merged": merged}
