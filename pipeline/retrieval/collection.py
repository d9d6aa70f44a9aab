"""Some photos with their captions, ready to be searched in both directions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .vectors import PhotoVectors

IMAGE_TO_TEXT, TEXT_TO_IMAGE = DIRECTIONS = ("image_to_text", "text_to_image")


@dataclass(frozen=True)
class Collection:
    images: list[str]
    vectors: np.ndarray  # (photos, feature width)
    captions: list[str]
    photo_of_caption: np.ndarray

    @classmethod
    def of(cls, pairs: pd.DataFrame, vectors: PhotoVectors) -> Self:
        photo_of_caption, images = pd.factorize(pairs["image"])
        return cls(list(images), vectors.of(images), pairs["caption"].tolist(), photo_of_caption)

    def photos(self, start: int, stop: int) -> "Collection":
        kept = np.flatnonzero((start <= self.photo_of_caption) & (self.photo_of_caption < stop))
        captions = [self.captions[number] for number in kept]
        owners = self.photo_of_caption[kept] - start
        return Collection(self.images[start:stop], self.vectors[start:stop], captions, owners)

    def with_captions(self, count: int) -> "Collection":
        """Every photo's first caption, then every photo's second, and so on up to `count`."""
        turn = pd.Series(self.photo_of_caption).groupby(self.photo_of_caption).cumcount()
        kept = np.sort(np.argsort(turn.to_numpy(), kind="stable")[:count])
        captions = [self.captions[number] for number in kept]
        return Collection(self.images, self.vectors, captions, self.photo_of_caption[kept])

    def folds(self, size: int) -> Iterator[tuple["Collection", int]]:
        """Consecutive folds, each with how many of its photos an earlier one already held.

        A short last fold borrows photos from the one before, since a small gallery is easier.
        """
        for start in range(0, len(self.images), size):
            first = max(0, min(start, len(self.images) - size))
            yield self.photos(first, first + size), start - first

    def owners(self, direction: str) -> tuple[np.ndarray, np.ndarray]:
        """The photo of each query and of each target. A match is right where they agree."""
        photos = np.arange(len(self.images))
        both = (photos, self.photo_of_caption)
        return both if direction == IMAGE_TO_TEXT else both[::-1]
