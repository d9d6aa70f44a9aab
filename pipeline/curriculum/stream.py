"""Baby Step within a fixed budget: one stream of passes over the rows that are merged so far.

The stream depends only on the seed and on the position at which each phase starts. A phase ends
when validation stalls, but no later than its share of the budget, so every row is trained on.
"""

from bisect import bisect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .buckets import LEFT_OUT
from .pacing import BabyStep


class Stream:
    """`total` rows long. Rows with the same `photo_of_row` follow each other."""

    def __init__(
        self,
        bucket_of_row: np.ndarray,
        total: int,
        patience: int,
        seed: int,
        photo_of_row: np.ndarray | None = None,
    ) -> None:
        self._bucket_of_row, self._photo_of_row, self._seed = bucket_of_row, photo_of_row, seed
        self._pacing = BabyStep(bucket_of_row, patience)
        self.phases = self._pacing.phases
        # The rows that each phase has, after a 0.
        self.sizes = np.bincount(bucket_of_row[bucket_of_row != LEFT_OUT]).cumsum().tolist()
        # Of each phase at the latest, and then the end: room for its new rows, and an equal share.
        spare = max(0, total - self.sizes[-1])
        self.starts = [size + spare * n // self.phases for n, size in enumerate(self.sizes)]
        self._current: tuple[object, np.ndarray] = (None, np.empty(0, int))

    def merge_at(self, positions: Sequence[int]) -> None:
        """Where that is earlier, and leaves the last phase a whole pass."""
        starts = [0, *map(min, positions, self.starts[1:-1]), self.starts[-1]]
        if starts[-1] - starts[-2] >= self.sizes[-1]:
            self.starts = starts

    def phase_at(self, position: int) -> int:
        return bisect(self.starts[:-1], max(0, position))

    def row_at(self, position: int) -> int:
        phase = self.phase_at(position)
        number, place = divmod(position - self.starts[phase - 1], self.sizes[phase])
        if self._current[0] != (which := (phase, number, self._is_short(phase))):
            self._current = which, self._pass(*which)
        return int(self._current[1][place])

    def report(self, validation_score: float, trained: int, drawn: int) -> None:
        """A stalled phase ends once it has had a whole pass. No row that is `drawn` changes."""
        phase, pacing = self.phase_at(trained - 1), self._pacing
        if pacing.phase < phase:  # its share of the budget ended the last one
            pacing.restore(pacing.state() | {"phase": phase, "stale": 0})
        if pacing.phase == phase:  # or else a merge waits for its first row
            pacing.report(validation_score)
            if pacing.phase > phase:
                whole = self.starts[phase - 1] + self.sizes[phase]
                self.starts[phase] = min(self.starts[phase], max(drawn, whole))

    def has_shown_every_row(self, trained: int) -> bool:
        needed = self.sizes[-1] - self.sizes[-2] * self._is_short(self.phases)
        return bool(trained >= self.starts[-2] + needed)

    def state(self) -> dict[str, Any]:
        return {"starts": list(self.starts), "pacing": self._pacing.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.starts = list(state["starts"])
        self._pacing.restore(state["pacing"])

    def _is_short(self, phase: int) -> bool:
        return bool(self.starts[phase] - self.starts[phase - 1] < self.sizes[phase])

    def _pass(self, phase: int, number: int, is_short: bool) -> np.ndarray:
        """Where the phase is too short for a whole one, its new rows come first."""
        rng, buckets = np.random.default_rng([self._seed, phase, number]), self._bucket_of_row
        rows = rng.permutation(np.flatnonzero((buckets != LEFT_OUT) & (buckets <= phase)))
        if (photos := self._photo_of_row) is not None:
            rows = rows[np.argsort(rng.permutation(photos.max() + 1)[photos[rows]], kind="stable")]
        return rows[np.argsort(buckets[rows] < phase, kind="stable")] if is_short else rows
