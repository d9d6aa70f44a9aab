"""The rules that `curriculum.pacing` can name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .buckets import easy_first
from .linear import linear_buckets
from .root import root_buckets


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
