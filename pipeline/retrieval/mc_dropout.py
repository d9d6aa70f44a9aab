"""The mean and variance of each query's softmax over the targets, a sample at a time.

Memory holds one queries-by-targets mean for each temperature, however many samples there are.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .ranks import blocks


class Prediction:
    """At one temperature. Welford's update, since at temperature 1 the variance is 1e-12 or so."""

    def __init__(self, queries: int, targets: int, device: torch.device) -> None:
        self.mean = torch.zeros(queries, targets, device=device)
        self._squares = torch.zeros(queries, dtype=torch.float64, device=device)
        self._samples = 0

    def add(self, block: slice, probabilities: Tensor, sample: int) -> None:
        """`sample` counts from 1, and `probabilities` is overwritten."""
        change = probabilities.sub_(self.mean[block])
        self.mean[block].add_(change, alpha=1 / sample)
        self._squares[block] += change.square_().sum(1) * ((sample - 1) / sample)
        self._samples = sample

    def entropy(self) -> np.ndarray:
        means = (self.mean[block].double() for block in blocks(*self.mean.shape))
        return torch.cat([torch.special.entr(mean).sum(1) for mean in means]).cpu().numpy()

    def epistemic(self) -> np.ndarray:
        """The variance over the samples, averaged over the targets."""
        return (self._squares / (self._samples * self.mean.shape[1])).cpu().numpy()


class Predictions:
    """One direction's, at several temperatures that share each block of cosines."""

    def __init__(self, temperatures: Sequence[float]) -> None:
        self._temperatures = temperatures
        self._samples = 0
        self.at: dict[float, Prediction] = {}

    def add(self, queries: Tensor, targets: Tensor) -> None:
        shape = (len(queries), len(targets))
        self.at = self.at or {
            t: Prediction(*shape, queries.device) for t in set(self._temperatures)
        }
        self._samples += 1
        for block in blocks(*shape):
            cosines = queries[block] @ targets.T
            for temperature, prediction in self.at.items():
                prediction.add(block, (cosines / temperature).softmax(1), self._samples)
