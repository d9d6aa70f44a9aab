"""Baby Step as a PyTorch sampler, for a training loop of your own."""

import hashlib
import math
import sys
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch import distributed
from torch.utils.data import Sampler

from .buckets import easy_first
from .pacing import BabyStep


def checked_buckets(difficulty: ArrayLike, buckets: int, patience: int, seed: int) -> np.ndarray:
    values = np.asarray(difficulty, dtype=np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ValueError("difficulty must hold one finite number for each pair")
    if not 1 <= buckets <= len(values):
        raise ValueError(f"buckets must be from 1 to the number of pairs ({len(values)})")
    if patience < 1 or seed < 0:
        raise ValueError("patience must be at least 1, and seed at least 0")
    return easy_first(values, buckets)


def digest_of(bucket_of_pair: np.ndarray) -> str:
    return hashlib.sha256(bucket_of_pair.astype("<i8").tobytes()).hexdigest()


def of_every_process(value: Any) -> list[Any]:
    if not _is_distributed():
        return [value]
    values = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()


class BabyStepSampler(Sampler[int]):
    """Yields the indices of the pairs that are in training so far, shuffled anew in each epoch.

    `difficulty` has a number for each item of the data set, and low is easy. Under
    `torch.distributed`, each process gets its share, unless `shard` is false or accelerate runs.
    """

    def __init__(
        self,
        difficulty: ArrayLike,
        *,
        buckets: int = 3,
        patience: int = 2,
        seed: int = 0,
        shard: bool | None = None,
    ) -> None:
        bucket_of_pair = checked_buckets(difficulty, buckets, patience, seed)
        self._curriculum = digest_of(bucket_of_pair)
        self._pacing = BabyStep(bucket_of_pair, patience)
        self._seed, self._shard = seed, shard
        self._epochs = 0
        self._covered = 1  # the latest phase that had a whole pass
        self._latest = 1  # the phase of the latest pass
        self._is_reported = False  # since that pass began, which a mere look at a batch is not

    @property
    def phase(self) -> int:
        """How many buckets are in training."""
        return self._pacing.phase

    @property
    def finished(self) -> bool:
        """Whether validation has stopped improving with every bucket merged."""
        return self._pacing.finished

    def __len__(self) -> int:
        return math.ceil(len(self._pacing.active_pairs()) / self._share()[1])

    def __iter__(self) -> Iterator[int]:
        # A generator, since a DataLoader may ask for an iterator that it never reads.
        if self._is_reported:
            self._refuse_unfinished_passes()
        rng = np.random.default_rng([self._seed, self._epochs])
        self._epochs += 1
        phase = self._latest = self.phase
        self._is_reported = False
        rank, processes = self._share()
        # A few pairs repeat, so that every process takes as many steps.
        order = np.resize(rng.permutation(self._pacing.active_pairs()), len(self) * processes)
        *others, last = order[rank::processes].tolist()
        yield from others
        self._covered = max(self._covered, phase)
        yield last

    def report(self, validation_score: float) -> None:
        """Call after each epoch, in every process. High is good, so negate a loss."""
        score = float(validation_score)
        if self._share()[1] > 1:
            score = fmean(of_every_process(score))
        if not math.isfinite(score):
            raise ValueError(f"the validation score is {score}")
        self._pacing.report(score)
        self._is_reported = True
        if self.finished:
            self._refuse_unfinished_passes()

    def state_dict(self) -> dict[str, Any]:
        """Plain values, for JSON or `torch.save`. Take it between epochs."""
        own = {"curriculum": self._curriculum, "seed": self._seed, "epochs": self._epochs}
        return own | {"pacing": self._pacing.state()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["curriculum"] != self._curriculum:
            raise ValueError("the state is of a sampler with other difficulties or buckets")
        self._seed, self._epochs = state["seed"], state["epochs"]
        self._pacing.restore(state["pacing"])
        self._covered = self._latest = 1

    def _share(self) -> tuple[int, int]:
        """This process's rank, and the number of processes that share a pass."""
        # accelerate shards a loader itself, and a share of a share would lose pairs.
        accelerate = sys.modules.get("accelerate.state")
        is_shared_out = bool(accelerate and accelerate.is_initialized())
        if _is_distributed() and (not is_shared_out if self._shard is None else self._shard):
            return distributed.get_rank(), distributed.get_world_size()
        return 0, 1

    def _refuse_unfinished_passes(self) -> None:
        if self._latest > self._covered:
            raise RuntimeError(
                f"The loop left its pass over {self._latest} buckets unfinished, so some merged "
                "pairs were never trained on. Read the sampler to its end in each epoch: its "
                "length grows. With transformers' Trainer or TRL, call simicl.api.use_curriculum."
            )
