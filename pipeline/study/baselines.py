"""Captions that need no training, from a fold's training pairs. A model must beat them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..core.vectors import unit
from ..encoders.features import ImageFeatures
from ..evaluation.references import CiderD
from ..evaluation.tokenizer import tokenize

CONSTANT, NEAREST, CONSENSUS, SHUFFLED, UNTUNED = BASELINES = (
    "constant",
    "nearest",
    "consensus",
    "shuffled",
    "untuned",
)
NEIGHBOURS, CAPTIONS_OF_A_NEIGHBOUR = 10, 5
# So that time and memory stay bounded on a large data set.
MOST_PHOTOS, CONSTANT_CANDIDATES, AT_ONCE = 20_000, 150, 1024


def baseline_captions(
    training: pd.DataFrame, features: ImageFeatures, images: Sequence[str]
) -> dict[str, dict[str, str]]:
    """`constant` is the caption that agrees best with others, and `consensus` the one that does so
    among the nearest photos'. `nearest` is the nearest photo's first."""
    photos = training.drop_duplicates("image").sort_values("sha256")["image"][:MOST_PHOTOS]
    pairs = training[training["image"].isin(photos)].groupby("image").head(CAPTIONS_OF_A_NEIGHBOUR)
    captions = pairs.groupby("image")["caption"].agg(list)[photos].tolist()
    tokens = {text: tokenize(text) for text in pairs["caption"].unique()}
    cider = CiderD([tokens[text] for text in own] for own in captions)

    def agreed(texts: list[str]) -> str:
        return texts[cider.consensus([tokens[text] for text in texts])]

    # Without what all photos share, which in a narrow domain is most of each vector.
    known, asked = (unit(features.pooled(features.rows_of(own))) for own in (photos, images))
    known, asked = (unit(own - known.mean(0)) for own in (known, asked))
    nearest = [
        near
        for start in range(0, len(asked), AT_ONCE)
        for near in _highest(asked[start : start + AT_ONCE] @ known.T, NEIGHBOURS)
    ]
    constant = agreed([own[0] for own in captions[:CONSTANT_CANDIDATES]])
    written = {
        CONSTANT: [constant] * len(images),
        NEAREST: [captions[near[0]][0] for near in nearest],
        CONSENSUS: [agreed([text for at in near for text in captions[at]]) for near in nearest],
    }
    return {name: dict(zip(images, own, strict=True)) for name, own in written.items()}


def shuffled(captions: Mapping[str, str], seed: int) -> dict[str, str]:
    """Each photo gets another's. What that scores, a captioner earns without looking."""
    order = np.random.default_rng(seed).permutation(len(captions))
    images, texts = list(captions), list(captions.values())
    moved = {images[to]: texts[of] for to, of in zip(order, np.roll(order, 1), strict=True)}
    return {image: moved[image] for image in images}


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions in each row, the highest first."""
    top = np.argpartition(-values, min(count, values.shape[1]) - 1)[:, :count]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(values, top, 1)), 1)
