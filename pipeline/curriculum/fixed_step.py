"""Fixed-step Baby Step: merges come at even intervals, whatever validation says."""

import math

import numpy as np

from .baby_step import BabyStep


class FixedStep(BabyStep):
    """The last merge follows step `steps`. Only then does patience count, and end the run."""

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
