"""Pairs as a pretrained captioner reads them: a tree for each photo, a branch for each caption."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.hardware import best_device
from ..encoders.features import ImageFeatures
from ..encoders.vlm import Tree, Vlm
from .hyperparameters import PretrainedSettings
from .training_set import levels_of, pairs_by_row, weights_of

# In one pass, padding included. Training keeps about 2 MB for each, in fp32 at SmolVLM-256M's size.
TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 4096}
_SPACE_BEFORE_A_MARK = re.compile(r" (?=[.,](?: |$)|'s\b)")  # as in Flickr's "A dog runs ."


@dataclass(frozen=True)
class Forest:
    """The input of one pass."""

    trees: list[Tree]
    image_tokens: np.ndarray  # (trees, tokens, width)
    pairs: list[int]
    places: np.ndarray  # (targets, 2): the tree and the place in it whose state predicts each
    targets: np.ndarray  # the pairs' tokens, end to end
    weights: np.ndarray | None  # (targets,) of its pair; None where all are 1


def request_tokens(vlm: Vlm, prompt: str, level: int = 0) -> list[int]:
    """What follows the photo. A worse level is told in words, so that the best needs nothing."""
    return vlm.template(prompt + (f" Roughness: {level}." if level else "") + vlm.after_request)


class CaptionTrees:
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, vlm: Vlm, settings: PretrainedSettings
    ) -> None:
        self._features, self._opening = features, vlm.opening
        self.row_of_pair = features.rows_of(pairs["image"])
        self._level_of_pair, self._weight_of_pair = levels_of(pairs), weights_of(pairs)
        levels = range(self._level_of_pair.max() + 1)
        self._requests = [request_tokens(vlm, settings.prompt, level) for level in levels]

        texts = [" " + _SPACE_BEFORE_A_MARK.sub("", " ".join(c.split())) for c in pairs["caption"]]
        encoded = vlm.tokenizer(texts, add_special_tokens=False).input_ids
        # A caption that is cut loses its end token, so that the model never learns to stop there.
        self._targets = [[*own, vlm.end_token][: settings.max_tokens] for own in encoded]
        self.tokens_of_pair = np.array(list(map(len, self._targets)))
        self.cut = sum(len(own) >= settings.max_tokens for own in encoded)

    def forests(self, pairs: Sequence[int] | np.ndarray) -> Iterator[Forest]:
        """As few passes as memory allows, each of trees of about one size."""
        by_row = pairs_by_row(pairs, self.row_of_pair)
        most = TOKENS_AT_ONCE[best_device().type]
        groups = [part for own in by_row.values() for part in self._within(own, most)]
        groups.sort(key=self._size, reverse=True)
        while groups:
            count = max(1, most // self._size(groups[0]))
            yield self._forest(groups[:count])
            del groups[:count]

    def _size(self, pairs: list[int]) -> int:
        requests = sum(len(self._requests[level]) for level in set(self._level_of_pair[pairs]))
        return len(self._opening) + requests + int((self.tokens_of_pair[pairs] - 1).sum())

    def _within(self, pairs: list[int], most: int) -> list[list[int]]:
        if len(pairs) == 1 or self._size(pairs) <= most:
            return [pairs]
        return [*self._within(pairs[::2], most), *self._within(pairs[1::2], most)]

    def _forest(self, groups: list[list[int]]) -> Forest:
        trees, places = [Tree() for _ in groups], []
        for number, (tree, group) in enumerate(zip(trees, groups, strict=True)):
            photo = tree.grow(None, self._opening)[-1]
            levels = sorted(set(self._level_of_pair[group]))
            roots = {level: tree.grow(photo, self._requests[level])[-1] for level in levels}
            for pair in group:
                root = roots[self._level_of_pair[pair]]
                places += [
                    (number, at) for at in (root, *tree.grow(root, self._targets[pair][:-1]))
                ]
        pairs = [pair for group in groups for pair in group]
        weights = self._weight_of_pair
        return Forest(
            trees,
            self._features.tokens[self.row_of_pair[[group[0] for group in groups]]],
            pairs,
            np.array(places),
            np.concatenate([self._targets[pair] for pair in pairs]),
            None if weights is None else weights[pairs].repeat(self.tokens_of_pair[pairs]),
        )
