"""When the next bucket joins the training: the rules that `curriculum.pacing` can name."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .buckets import LEFT_OUT, by_competence, easy_first


class Pacing(Protocol):
    phase: int  # counted from 1
    phases: int
    finished: bool
    slowed_by: str  # the parameters to lower for earlier merges

    def active_pairs(self) -> np.ndarray:
        """The positions of the pairs that the next epoch trains on."""

    def next_merge(self) -> float:
        """The step after which a validation is due even within an epoch, or infinity."""

    def report(self, validation_score: float, step: int) -> None:
        """Take a validation score (high is good), and perhaps move on or finish."""

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: Mapping[str, Any]) -> None: ...


class BabyStep:
    """Merges the next bucket whenever validation stops improving."""

    slowed_by = "train.patience or curriculum.L"

    def __init__(self, bucket_of_pair: np.ndarray, patience: int) -> None:
        self._bucket_of_pair = bucket_of_pair
        self._patience = patience
        self._best_score = -math.inf  # over all phases
        self._stale_validations = 0
        self.phases = int(bucket_of_pair.max())
        self.phase = 1
        self.finished = False

    def active_pairs(self) -> np.ndarray:
        buckets = self._bucket_of_pair
        return np.flatnonzero((buckets != LEFT_OUT) & (buckets <= self.phase))

    def next_merge(self) -> float:
        return math.inf

    def state(self) -> dict[str, Any]:
        best = None if self._best_score == -math.inf else self._best_score
        stale = self._stale_validations
        return {"phase": self.phase, "finished": self.finished, "best": best, "stale": stale}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.phase, self.finished = state["phase"], state["finished"]
        self._best_score = -math.inf if state["best"] is None else state["best"]
        self._stale_validations = state["stale"]

    def report(self, validation_score: float, step: int = 0) -> None:
        improved = validation_score > self._best_score
        self._best_score = max(self._best_score, validation_score)
        self._stale_validations = 0 if improved else self._stale_validations + 1
        if self._stale_validations < self._patience:
            return
        self._stale_validations = 0
        if self.phase < self.phases:
            self.phase += 1
        else:
            self.finished = True


class FixedStep(BabyStep):
    """Merges at even intervals until step `steps`. Only then does patience count."""

    slowed_by = "curriculum.steps"

    def __init__(self, bucket_of_pair: np.ndarray, patience: int, steps: int) -> None:
        super().__init__(bucket_of_pair, patience)
        self._steps = steps

    def next_merge(self) -> float:
        if self.phase == self.phases:
            return math.inf
        return math.ceil(self._steps * self.phase / (self.phases - 1))

    def report(self, validation_score: float, step: int = 0) -> None:
        if self.phase == self.phases:
            super().report(validation_score)
        self._best_score = max(self._best_score, validation_score)
        while step >= self.next_merge():
            self.phase += 1


def linear_buckets(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    """Linear competence (Platanios et al., 2019): the share in training grows evenly."""
    return by_competence(difficulty, buckets, lambda first, time: first + time * (1 - first))


def root_buckets(difficulty: np.ndarray, buckets: int) -> np.ndarray:
    """Their root competence: the share grows fast, then slowly."""
    return by_competence(
        difficulty, buckets, lambda first, time: np.sqrt(first**2 + time * (1 - first**2))
    )


@dataclass(frozen=True)
class PacingRule:
    buckets: Callable[[np.ndarray, int], np.ndarray]  # from the difficulties and L
    by_the_clock: bool  # merges follow `curriculum.steps`, not validation


PACING_RULES = {
    "baby-step": PacingRule(easy_first, by_the_clock=False),
    "fixed-step": PacingRule(easy_first, by_the_clock=True),
    "linear": PacingRule(linear_buckets, by_the_clock=True),
    "root": PacingRule(root_buckets, by_the_clock=True),
}
