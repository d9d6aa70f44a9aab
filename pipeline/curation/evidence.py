"""How well each caption fits its photo, beside how well it fits the file's other photos."""

from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.disk_rows import DiskRows
from ..encoders.cached import CachedEncoder
from ..pairs.photos import Photo
from ..pairs.sentences import pieces

MOST_REFERENCES = 2000  # photos that each caption is compared with, so that time grows linearly
OFFSETS = (-2, -1, 1, 2)  # the rows whose photos a shifted caption may belong to
NEIGHBOURS = [f"neighbour {offset}" for offset in OFFSETS]


class Evidence(NamedTuple):
    """Cosines. `own` is with the pair's photo; `usual`, `spread` and `best` are the mean, standard
    deviation and highest with other photos; and NEIGHBOURS are with the photos of nearby rows."""

    pieces: pd.DataFrame  # a row for each sentence, with its `text` and its `pair`
    pairs: pd.DataFrame  # the means over a caption's sentences, and NaN for an empty caption

    def with_own(self, cosines: pd.Series) -> "Evidence":
        means = cosines.groupby(self.pieces["pair"]).mean()
        return Evidence(self.pieces.assign(own=cosines), self.pairs.assign(own=means))


def gather(
    encoder: CachedEncoder,
    photos: Sequence[Photo],
    families: np.ndarray,
    captions: Sequence[str],
    neighbours: np.ndarray,
) -> Evidence:
    """Copies of a photo share a number in `families`. `neighbours` (pairs, OFFSETS) holds the
    position of each pair's, or -1."""
    parts = pd.DataFrame(
        [
            (pair, text)
            for pair, caption in enumerate(captions)
            if caption
            for text in pieces(caption)
        ],
        columns=["pair", "text"],
    )
    texts, pair_of_piece = parts["text"].tolist(), parts["pair"].to_numpy()
    encoder.captions.fill(texts)  # first, so that a model with no text side is refused early
    numbers = {photo: number for number, photo in enumerate(dict.fromkeys(photos))}
    photo_of_pair, distinct = np.array([numbers[photo] for photo in photos]), list(numbers)
    stored = encoder.photos.blocks(distinct, "pooled")
    vectors = DiskRows.of_blocks((positions, _unit(block)) for positions, block in stored)
    family_of_photo = np.empty(len(distinct), int)
    family_of_photo[photo_of_pair] = families
    # By their hashes, so that the sample does not depend on the order of the file.
    sample = np.array(nsmallest(MOST_REFERENCES, numbers.values(), lambda n: distinct[n].sha256))
    references, reference_families = vectors.take(sample), family_of_photo[sample]

    names = ["own", "usual", "spread", "best", *NEIGHBOURS]
    columns = np.full((len(names), len(texts)), np.nan)
    for positions, block in encoder.captions.blocks(texts, "pooled"):
        block, pairs = _unit(block), pair_of_piece[positions]
        others = np.ma.array(block @ references.T, mask=families[pairs, None] == reference_families)
        columns[0, positions] = np.vecdot(block, vectors.take(photo_of_pair[pairs]))
        for row, summary in enumerate((others.mean(1), others.std(1), others.max(1)), start=1):
            columns[row, positions] = np.ma.filled(summary, np.nan)
        beside = np.vecdot(block[:, None], vectors.take(photo_of_pair[neighbours[pairs]]))
        columns[4:, positions] = np.where(neighbours[pairs] >= 0, beside, np.nan).T

    parts[names] = columns.T
    means = parts.drop(columns="text").groupby("pair").mean()
    return Evidence(parts, means.reindex(range(len(captions))))


def _unit(vectors: np.ndarray) -> np.ndarray:
    unit: np.ndarray = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit
