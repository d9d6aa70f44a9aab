"""A judge that is fitted on the file's own pairs, for a domain that the encoder knows badly.

Kernel ridge regression predicts a caption's vector from its photo's. A photo's prediction leaves
out that photo, its copies and all their captions, so a wrong caption cannot vouch for itself.
"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nsmallest

import numpy as np
import pandas as pd

from ..core.disk_rows import DiskRows
from ..core.vectors import TINY, unit
from ..encoders.cached import CachedEncoder
from ..pairs.photos import Photo
from ..pairs.table import PairTable, original_of
from .similarity import SCORERS as COSINES
from .similarity import SimiSettings

MOST_PHOTOS, MOST_CAPTIONS = 2000, 5  # that it learns from, the latter for each photo
SHARPNESS, RIDGE = 2.0, 1.0
SHRINKAGE = 0.1  # of the three cosines' correlations, which a small file gives poorly


class PhotoVectors:
    """The unit vector of each pair's photo, on disk. Copies of a photo share a family."""

    def __init__(
        self,
        encoder: CachedEncoder,
        photos: Sequence[Photo],
        families: np.ndarray,
        captioned: np.ndarray,
    ) -> None:
        numbers = {photo: number for number, photo in enumerate(dict.fromkeys(photos))}
        self._numbers, self.families = np.array([numbers[photo] for photo in photos]), families
        stored = encoder.photos.blocks(list(numbers), "pooled")
        self._places = np.full(families.max() + 1, -1)
        self._rows = DiskRows.of_blocks((positions, unit(block)) for positions, block in stored)

        first: dict[int, int] = {}
        for pair, family in zip(captioned.tolist(), families[captioned].tolist(), strict=True):
            if photos[pair].sha256 < photos[first.setdefault(family, pair)].sha256:
                first[family] = pair
        # One of the `captioned` pairs of some families.
        # By hash, so that the order of the file does not matter.
        self.sample = np.array(nsmallest(MOST_PHOTOS, first.values(), lambda p: photos[p].sha256))
        self._places[families[self.sample]] = np.arange(len(self.sample))

    def of(self, pairs: np.ndarray) -> np.ndarray:
        return self._rows.take(self._numbers[pairs])

    def place_in_sample(self, pairs: np.ndarray) -> np.ndarray:
        """Of each one's family, or -1."""
        return np.asarray(self._places[self.families[pairs]])


class FittedJudge:
    """It blends three cosines: the encoder's own, the same without what all of the file's photos
    and all of its captions share, and that of the caption with its prediction. Each counts as far
    as it tells the file's pairs from swapped ones, so one that does not help is left out."""

    def __init__(self, photos: np.ndarray, captions: np.ndarray, owners: np.ndarray) -> None:
        """`owners` has the position of each caption's photo."""
        self._photo_mean, self._caption_mean = photos.mean(0), captions.mean(0)
        self._photos = unit(photos - self._photo_mean)
        targets = np.zeros(photos.shape)
        np.add.at(targets, owners, unit(captions - self._caption_mean))
        targets /= np.bincount(owners)[:, None]

        inverse = np.linalg.inv(self._kernel(self._photos) + RIDGE * np.eye(len(photos)))
        coefficients = inverse @ targets
        left_out = targets - coefficients / inverse.diagonal()[:, None]  # in closed form
        self._left_out = unit(left_out).astype(np.float32)
        self._coefficients = coefficients.astype(np.float32)
        self._weights, self._offset = self._blend(photos, captions, owners)

    @classmethod
    def of(
        cls, encoder: CachedEncoder, photos: PhotoVectors, texts: Sequence[str], pairs: np.ndarray
    ) -> "FittedJudge":
        """`pairs` has the pair that each text belongs to."""
        places = photos.place_in_sample(pairs)
        known = np.flatnonzero(places >= 0)
        rows = pd.DataFrame({"photo": places[known], "text": [texts[at] for at in known.tolist()]})
        rows = rows.drop_duplicates().sort_values(["photo", "text"])
        rows = rows.groupby("photo").head(MOST_CAPTIONS)
        captions = unit(encoder.captions.get(rows["text"].tolist(), "pooled"))
        return cls(photos.of(photos.sample), captions, rows["photo"].to_numpy())

    def centred(self, photos: np.ndarray) -> np.ndarray:
        return unit(photos - self._photo_mean)

    def fits(self, photos: np.ndarray, captions: np.ndarray, places: np.ndarray) -> np.ndarray:
        """In standard deviations above a swapped pair. `places` is -1 for a photo not learnt."""
        return np.asarray(self._cosines(photos, captions, places) @ self._weights - self._offset)

    def fits_with_sample(self, cosines: np.ndarray, captions: np.ndarray) -> np.ndarray:
        """(captions, learnt photos), from the encoder's own `cosines` with those."""
        plain, centred, predicted = self._weights.astype(np.float32)
        photos = centred * self._photos + predicted * self._left_out
        return np.asarray(plain * cosines + unit(captions - self._caption_mean) @ photos.T)

    def _kernel(self, centred: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(SHARPNESS * (centred @ self._photos.T - 1)))

    def _cosines(self, photos: np.ndarray, captions: np.ndarray, places: np.ndarray) -> np.ndarray:
        centred, predicted = self.centred(photos), self._left_out[places]
        predicted[places < 0] = self._kernel(centred[places < 0]) @ self._coefficients
        own = unit(captions - self._caption_mean)
        cosines = [(photos, captions), (centred, own), (unit(predicted), own)]
        return np.column_stack([np.vecdot(*both) for both in cosines]).astype(np.float64)

    def _blend(
        self, photos: np.ndarray, captions: np.ndarray, owners: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Fisher's discriminant of the pairs as they are and as swapped, with no weight below 0."""
        from scipy.optimize import nnls

        own = unit(captions - self._caption_mean)
        sides = [(captions, photos), (own, self._photos), (own, self._left_out)]
        real = self._cosines(photos[owners], captions, owners)
        some = slice(None, None, len(captions) // MOST_PHOTOS + 1)
        is_other = owners[some, None] != np.arange(len(photos))
        swapped = np.column_stack([(texts[some] @ theirs.T)[is_other] for texts, theirs in sides])
        if len(swapped) < 2 or len(real) < 2:
            return np.array([1.0, 0, 0]), 0
        mean, spread = swapped.mean(0, np.float64), np.cov(swapped.T)
        both = spread + np.cov(real.T)
        root = np.linalg.cholesky(both + np.diag(SHRINKAGE * both.diagonal() + TINY**2))
        weights = nnls(root.T, np.linalg.solve(root, real.mean(0) - mean))[0]
        weights = weights if weights.any() else np.array([1.0, 0, 0])
        weights /= max(np.sqrt(weights @ spread @ weights), TINY)
        return weights, float(weights @ mean)


def score_fitted(table: PairTable, settings: SimiSettings) -> pd.DataFrame:
    encoder, captions = CachedEncoder(settings.encoder), table.captions()
    encoder.captions.fill(captions)  # first, so that a model with no text side is refused early
    families, pairs = original_of(table.pairs).factorize()[0], np.arange(len(captions))
    photos = PhotoVectors(encoder, table.photos(), families, pairs)
    judge, fits = FittedJudge.of(encoder, photos, captions, pairs), np.empty(len(captions))
    for positions, block in encoder.captions.blocks(captions, "pooled"):
        own = pairs[positions]
        fits[own] = judge.fits(photos.of(own), unit(block), photos.place_in_sample(own))
    return pd.DataFrame({"score": fits, "difficulty": -fits})


SCORERS = {"simi-fitted": replace(COSINES["simi"], score=score_fitted)}
