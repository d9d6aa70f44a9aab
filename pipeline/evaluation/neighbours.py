"""Captions that are copied from the most similar photos. A model that writes must beat them."""

from collections.abc import Sequence

import numpy as np

from ..core.vectors import unit
from .references import CiderD
from .tokenizer import tokenize

NEIGHBOURS, CAPTIONS_OF_A_NEIGHBOUR = 10, 5
AT_ONCE = 1024


class Neighbours:
    """Of the known photos' vectors, and each one's captions."""

    def __init__(self, vectors: np.ndarray, captions: Sequence[Sequence[str]]) -> None:
        self.captions = [own[:CAPTIONS_OF_A_NEIGHBOUR] for own in captions]
        self._tokens = {text: tokenize(text) for own in self.captions for text in own}
        self._cider = CiderD([self._tokens[text] for text in own] for own in self.captions)
        # What all photos share is taken off, since in a narrow domain it is most of each vector.
        self._mean = unit(vectors).mean(0)
        self._known = unit(unit(vectors) - self._mean)

    def captions_near(self, vectors: np.ndarray) -> list[list[str]]:
        """For each photo, those of its nearest known photos, the very nearest first."""
        asked = unit(unit(vectors) - self._mean)
        return [
            [text for at in near for text in self.captions[at]]
            for start in range(0, len(asked), AT_ONCE)
            for near in _highest(asked[start : start + AT_ONCE] @ self._known.T, NEIGHBOURS)
        ]

    def consensus(self, texts: Sequence[str]) -> str:
        """Among some of the known captions, the one that agrees best with the others."""
        return texts[self._cider.consensus([self._tokens[text] for text in texts])]


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions in each row, the highest first."""
    top = np.argpartition(-values, min(count, values.shape[1]) - 1)[:, :count]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(values, top, 1)), 1)
