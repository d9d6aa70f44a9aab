"""Captions that need no training, from a fold's training pairs. A model must beat them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..encoders.features import ImageFeatures
from ..evaluation.neighbours import Neighbours

CONSTANT, NEAREST, CONSENSUS, SHUFFLED, UNTUNED = BASELINES = (
    "constant",
    "nearest",
    "consensus",
    "shuffled",
    "untuned",
)
# So that time and memory stay bounded on a large data set.
MOST_PHOTOS, CONSTANT_CANDIDATES = 20_000, 150


def baseline_captions(
    training: pd.DataFrame, features: ImageFeatures, images: Sequence[str]
) -> dict[str, dict[str, str]]:
    """`constant` is the caption that agrees best with others, and `consensus` the one that does so
    among the nearest photos'. `nearest` is the nearest photo's first."""
    photos = training.drop_duplicates("image").sort_values("sha256")["image"][:MOST_PHOTOS]
    captions = training.groupby("image")["caption"].agg(list)[photos].tolist()
    known, asked = (features.pooled(features.rows_of(own)) for own in (photos, images))
    neighbours = Neighbours(known, captions)
    nearby = neighbours.captions_near(asked)
    constant = neighbours.consensus([own[0] for own in captions[:CONSTANT_CANDIDATES]])
    written = {
        CONSTANT: [constant] * len(images),
        NEAREST: [texts[0] for texts in nearby],
        CONSENSUS: [*map(neighbours.consensus, nearby)],
    }
    return {name: dict(zip(images, own, strict=True)) for name, own in written.items()}


def shuffled(captions: Mapping[str, str], seed: int) -> dict[str, str]:
    """Each photo gets another's. What that scores, a captioner earns without looking."""
    order = np.random.default_rng(seed).permutation(len(captions))
    images, texts = list(captions), list(captions.values())
    moved = {images[to]: texts[of] for to, of in zip(order, np.roll(order, 1), strict=True)}
    return {image: moved[image] for image in images}
