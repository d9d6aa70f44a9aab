"""Photos' vectors with their captions, ready to be searched in both directions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..core.files import read_record, read_table, write_record, write_rows, write_table
from ..encoders.cached import CachedEncoder
from ..encoders.features import IMAGES_FILE, POOLED_FILE, RECIPE_FILE
from ..pairs.table import PairTable

IMAGE_TO_TEXT, TEXT_TO_IMAGE = DIRECTIONS = ("image_to_text", "text_to_image")


@dataclass(frozen=True)
class PhotoVectors:
    images: pd.Index
    pooled: np.ndarray
    recipe: dict[str, Any]  # the encoder and preprocessing

    def of(self, images: Iterable[str]) -> np.ndarray:
        rows = [self.images.get_loc(image) for image in images]
        return np.asarray(self.pooled[np.array(rows)], dtype=np.float32)

    def save(self, folder: Path) -> None:
        write_rows(folder / POOLED_FILE, [(range(len(self.pooled)), self.pooled)])
        write_table(folder / IMAGES_FILE, pd.DataFrame({"image": self.images}))
        write_record(folder / RECIPE_FILE, self.recipe)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a folder that `save` or the `features` stage wrote."""
        recipe = read_record(folder / RECIPE_FILE)
        recipe.pop("grid", None)
        images = pd.Index(read_table(folder / IMAGES_FILE)["image"])
        return cls(images, np.load(folder / POOLED_FILE, mmap_mode="r"), recipe)


def embed_table(table: PairTable, encoder: CachedEncoder) -> PhotoVectors:
    table = table.one_pair_a_photo()
    pooled = encoder.photos.get(table.photos(), "pooled")
    return PhotoVectors(pd.Index(table.pairs["image"]), pooled, encoder.recipe)


def photo_vectors(table: PairTable, encoder: str | None, shared_features: Path) -> PhotoVectors:
    """From retrieval's own encoder, or else from the captioner's features."""
    if encoder is None:
        return PhotoVectors.load(shared_features)
    return embed_table(table, CachedEncoder(encoder))


@dataclass(frozen=True)
class Collection:
    images: list[str]
    vectors: np.ndarray  # (photos, feature width)
    captions: list[str]
    photo_of_caption: np.ndarray
    rows: np.ndarray | None = None  # each caption's in the user's file

    @classmethod
    def of(cls, pairs: pd.DataFrame, vectors: PhotoVectors) -> Self:
        owners, images = pd.factorize(pairs["image"])
        rows = pairs["row"].to_numpy() if "row" in pairs else None
        return cls(list(images), vectors.of(images), pairs["caption"].tolist(), owners, rows)

    def photos(self, start: int, stop: int) -> "Collection":
        owners = self.photo_of_caption
        part = self._captions_at(np.flatnonzero((start <= owners) & (owners < stop)))
        return replace(
            part,
            images=self.images[start:stop],
            vectors=self.vectors[start:stop],
            photo_of_caption=part.photo_of_caption - start,
        )

    def with_captions(self, count: int) -> "Collection":
        """Every photo's first caption, then every photo's second, and so on up to `count`."""
        turn = pd.Series(self.photo_of_caption).groupby(self.photo_of_caption).cumcount()
        return self._captions_at(np.sort(np.argsort(turn.to_numpy(), kind="stable")[:count]))

    def _captions_at(self, kept: np.ndarray) -> "Collection":
        captions = [self.captions[number] for number in kept]
        rows = None if self.rows is None else self.rows[kept]
        return Collection(self.images, self.vectors, captions, self.photo_of_caption[kept], rows)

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
