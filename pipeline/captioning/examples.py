"""Pairs as any pretrained captioner learns them: a request, and a caption's tokens to predict."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..encoders.features import ImageFeatures
from .hyperparameters import PretrainedSettings
from .training_set import levels_of, weights_of

_SPACE_BEFORE_A_MARK = re.compile(r" (?=[.,](?: |$)|'s\b)")  # as in Flickr's "A dog runs ."


@dataclass(frozen=True)
class Pass:
    """The input of one pass of the model, which returns the loss of each target."""

    pairs: list[int]
    targets: np.ndarray  # the pairs' tokens, end to end
    weights: np.ndarray | None  # (targets,) of its pair; None where all are 1


class Examples(ABC):
    def __init__(
        self,
        pairs: pd.DataFrame,
        features: ImageFeatures,
        settings: PretrainedSettings,
        encode: Callable[[list[str]], list[list[int]]],
        end_token: int,
    ) -> None:
        self.row_of_pair = features.rows_of(pairs["image"])
        self.level_of_pair, self._weight_of_pair = levels_of(pairs), weights_of(pairs)
        # A worse level is told in words, so that the best needs nothing.
        worse = [f" Roughness: {level}." for level in range(1, self.level_of_pair.max() + 1)]
        self.requests = [settings.prompt + ending for ending in ["", *worse]]

        encoded = encode([_SPACE_BEFORE_A_MARK.sub("", " ".join(c.split())) for c in pairs.caption])
        # A caption that is cut loses its end token, so that the model never learns to stop there.
        self.targets = [[*own, end_token][: settings.max_tokens] for own in encoded]
        self.tokens_of_pair = np.array(list(map(len, self.targets)))
        self.cut = sum(len(own) >= settings.max_tokens for own in encoded)

    @abstractmethod
    def passes(self, pairs: Sequence[int] | np.ndarray) -> Iterator[Pass]: ...

    def targets_and_weights(self, pairs: list[int]) -> tuple[np.ndarray, np.ndarray | None]:
        targets, weights = np.concatenate([self.targets[p] for p in pairs]), self._weight_of_pair
        return targets, None if weights is None else weights[pairs].repeat(
            self.tokens_of_pair[pairs]
        )
