"""Baby Step as a PyTorch sampler, for a training loop of your own."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import Sampler

from .buckets import easy_first
from .pacing import BabyStep


class BabyStepSampler(Sampler[int]):
    """Yields the indices of the pairs that are in training so far, shuffled anew in each epoch.

    `difficulty` has a number for each item of the data set, and low is easy.
    """

    def __init__(
        self, difficulty: ArrayLike, *, buckets: int = 3, patience: int = 2, seed: int = 0
    ) -> None:
        values = np.asarray(difficulty, dtype=np.float64)
        if values.ndim != 1 or not np.isfinite(values).all():
            raise ValueError("difficulty must hold one finite number for each pair")
        if not 1 <= buckets <= len(values):
            raise ValueError(f"buckets must be from 1 to the number of pairs ({len(values)})")
        if patience < 1 or seed < 0:
            raise ValueError("patience must be at least 1, and seed at least 0")
        bucket_of_pair = easy_first(values, buckets).astype("<i8")
        self._curriculum = hashlib.sha256(bucket_of_pair.tobytes()).hexdigest()
        self._pacing = BabyStep(bucket_of_pair, patience)
        self._seed = seed
        self._epochs = 0

    @property
    def phase(self) -> int:
        """How many buckets are in training."""
        return self._pacing.phase

    @property
    def finished(self) -> bool:
        """Whether validation has stopped improving with every bucket merged."""
        return self._pacing.finished

    def __len__(self) -> int:
        return len(self._pacing.active_pairs())

    def __iter__(self) -> Iterator[int]:
        # A generator, since a DataLoader may ask for an iterator that it never reads.
        rng = np.random.default_rng([self._seed, self._epochs])
        self._epochs += 1
        yield from rng.permutation(self._pacing.active_pairs()).tolist()

    def report(self, validation_score: float) -> None:
        """Call after each epoch. High is good, so negate a loss."""
        if not math.isfinite(validation_score):
            raise ValueError(f"the validation score is {validation_score}")
        self._pacing.report(float(validation_score))

    def state_dict(self) -> dict[str, Any]:
        """Plain values, for JSON or `torch.save`. Take it between epochs."""
        own = {"curriculum": self._curriculum, "seed": self._seed, "epochs": self._epochs}
        return own | {"pacing": self._pacing.state()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["curriculum"] != self._curriculum:
            raise ValueError("the state is of a sampler with other difficulties or buckets")
        self._seed, self._epochs = state["seed"], state["epochs"]
        self._pacing.restore(state["pacing"])
