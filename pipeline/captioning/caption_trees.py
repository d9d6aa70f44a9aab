"""Pairs as SmolVLM reads them: a tree for each photo, a branch for each caption."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.hardware import at_once
from ..encoders.features import ImageFeatures
from ..encoders.vlm import Tree, Vlm
from .examples import Examples, Pass
from .hyperparameters import PretrainedSettings
from .training_set import pairs_by_row

# In one pass, padding included. Training keeps about 2 MB for each, in fp32 at SmolVLM-256M's size.
TOKENS_AT_ONCE = {"on_cpu": 1024, "on_gpu": 4096}


@dataclass(frozen=True)
class Forest(Pass):
    trees: list[Tree]
    image_tokens: np.ndarray  # (trees, tokens, width)
    places: np.ndarray  # (targets, 2): the tree and the place in it whose state predicts each


class CaptionTrees(Examples):
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vlm: Vlm, settings: PretrainedSettings
    ) -> None:
        super().__init__(pairs, features, settings, vlm.answer_tokens, vlm.end_token)
        self._features, self._opening = features, vlm.opening
        self._requests = [vlm.template(request + vlm.after_request) for request in self.requests]

    def passes(self, pairs: Sequence[int] | np.ndarray) -> Iterator[Forest]:
        """As few passes as memory allows, each of trees of about one size."""
        by_row = pairs_by_row(pairs, self.row_of_pair)
        most = at_once(**TOKENS_AT_ONCE)
        groups = [part for own in by_row.values() for part in self._within(own, most)]
        groups.sort(key=self._size, reverse=True)
        while groups:
            count = max(1, most // self._size(groups[0]))
            yield self._forest(groups[:count])
            del groups[:count]

    def _size(self, pairs: list[int]) -> int:
        requests = sum(len(self._requests[level]) for level in set(self.level_of_pair[pairs]))
        return len(self._opening) + requests + int((self.tokens_of_pair[pairs] - 1).sum())

    def _within(self, pairs: list[int], most: int) -> list[list[int]]:
        if len(pairs) == 1 or self._size(pairs) <= most:
            return [pairs]
        return [*self._within(pairs[::2], most), *self._within(pairs[1::2], most)]

    def _forest(self, groups: list[list[int]]) -> Forest:
        trees, places = [Tree() for _ in groups], []
        for number, (tree, group) in enumerate(zip(trees, groups, strict=True)):
            photo = tree.grow(None, self._opening)[-1]
            levels = sorted(set(self.level_of_pair[group]))
            roots = {level: tree.grow(photo, self._requests[level])[-1] for level in levels}
            for pair in group:
                root = roots[self.level_of_pair[pair]]
                places += [(number, at) for at in (root, *tree.grow(root, self.targets[pair][:-1]))]
        pairs = [pair for group in groups for pair in group]
        image_tokens = self._features.tokens[self.row_of_pair[[group[0] for group in groups]]]
        return Forest(
            pairs, *self.targets_and_weights(pairs), trees, image_tokens, np.array(places)
        )
