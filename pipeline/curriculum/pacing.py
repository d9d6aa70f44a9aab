"""The pacing rules that a method can name."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .baby_step import BabyStep


class Pacing(Protocol):
    phase: int  # counted from 1
    phases: int
    finished: bool

    def active_pairs(self) -> np.ndarray:
        """The positions of the pairs that the next epoch trains on."""

    def report(self, validation_score: float) -> None:
        """Take a validation score (high is good), and perhaps move on or finish."""


# Each is built from the pairs' buckets and the patience.
PACING_RULES: dict[str, Callable[[np.ndarray, int], Pacing]] = {"baby-step": BabyStep}
