"""Baby Step: merge the next bucket whenever validation stops improving."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .buckets import LEFT_OUT


class BabyStep:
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
