"""When the next bucket joins the training: when validation stalls, or at fixed steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.methods import BABY_STEP
from .buckets import LEFT_OUT

# The share of the pairs in training, from the time (0 to 1) and the first share (1 / L).
Competence = Callable[[float, float], float]
COMPETENCES: dict[str, Competence] = {  # Platanios et al., 2019
    "linear": lambda time, first: first + time * (1 - first),
    "root": lambda time, first: math.sqrt(first**2 + time * (1 - first**2)),
}
COMPETENCE_RISES = 20
FIXED_STEP = "fixed-step"
PACING_RULES = (BABY_STEP, FIXED_STEP, *COMPETENCES)


class BabyStep:
    """Merges the next bucket whenever validation stops improving."""

    def __init__(self, bucket_of_pair: np.ndarray, patience: int) -> None:
        self._bucket_of_pair = bucket_of_pair
        self._patience = patience
        self._best_score = -math.inf  # over all phases
        self._stale_validations = 0
        self.phases = int(bucket_of_pair.max())
        self.phase = 1
        self.finished = False

    def active_pairs(self) -> np.ndarray:
        """The positions of the pairs that the next epoch trains on."""
        buckets = self._bucket_of_pair
        return np.flatnonzero((buckets != LEFT_OUT) & (buckets <= self.phase))

    def next_merge(self) -> float:
        """The step after which a validation is due even within an epoch."""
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
    """Merges a bucket after each of `merge_steps`. Only then does patience count."""

    def __init__(
        self, bucket_of_pair: np.ndarray, patience: int, merge_steps: Sequence[int]
    ) -> None:
        super().__init__(bucket_of_pair, patience)
        self._merge_steps = merge_steps

    def next_merge(self) -> float:
        return math.inf if self.phase == self.phases else self._merge_steps[self.phase - 1]

    def report(self, validation_score: float, step: int = 0) -> None:
        if self.phase == self.phases:
            super().report(validation_score)
        self._best_score = max(self._best_score, validation_score)
        while step >= self.next_merge():
            self.phase += 1


def even_steps(steps: int, merges: int) -> list[int]:
    return [math.ceil(steps * merge / merges) for merge in range(1, merges + 1)]


def shares_of(competence: Competence, buckets: int) -> np.ndarray:
    """At the start and after each rise. A plug-in's rule may return anything."""
    shares = [0.0]
    for time in np.linspace(0, 1, COMPETENCE_RISES + 1).tolist():
        share = competence(time, 1 / buckets)
        if not isinstance(share, Real) or not shares[-1] <= float(share) <= 1 + 1e-9:
            raise InputError(
                f"{competence} returned {share!r} at time {time:g}. "
                "A share lies between 0 and 1, and never falls."
            )
        shares.append(float(share))
    if not (shares[1] > 0 and math.isclose(shares[-1], 1)):
        raise InputError(
            f"{competence} goes from {shares[1]:g} to {shares[-1]:g}. "
            "It must start above 0 and end at 1."
        )
    return np.array(shares[1:])
