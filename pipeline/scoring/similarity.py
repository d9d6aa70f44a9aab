"""Simi-CL with a dual encoder: the cosine of a pair's embeddings. High is easy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.disk_rows import DiskRows
from ..encoders.cached import CachedEncoder
from ..encoders.checkpoints import open_clip_name, open_clip_parts
from ..pairs.photos import Photo
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
FAST_ENCODER = "open_clip:ViT-B-32-quickgelu:openai"  # the paper's CLIP
# For an encoder that knows English alone, the one that takes its place in the findings.
MULTILINGUAL = dict.fromkeys([DEFAULT_ENCODER, FAST_ENCODER], "google/siglip2-base-patch16-224")


class SimiSettings(ScorerSettings):
    encoder: str = Field(min_length=1)

    def models(self) -> list[str]:
        return [self.encoder]


class ClipSettings(ScorerSettings):
    model: str = Field(default="ViT-B-32-quickgelu", min_length=1)
    pretrained: str | None = "openai"

    @property
    def encoder(self) -> str:
        return open_clip_name(self.model, self.pretrained)

    def models(self) -> list[str]:
        return [self.encoder]


def score_similarity(table: PairTable, settings: SimiSettings | ClipSettings) -> pd.DataFrame:
    cosines = pair_cosines(CachedEncoder(settings.encoder), table.photos(), table.captions())
    return pd.DataFrame({"score": cosines, "difficulty": -cosines})


def pair_cosines(
    encoder: CachedEncoder, photos: Sequence[Photo], captions: Sequence[str]
) -> np.ndarray:
    """Reads each shard of the store once."""
    encoder.captions.fill(captions)  # first, so that a model with no text side is refused early
    numbers = {photo: number for number, photo in enumerate(dict.fromkeys(photos))}
    photo_of_pair = np.array([numbers[photo] for photo in photos])
    photo_vectors = DiskRows.of_blocks(encoder.photos.blocks(list(numbers), "pooled"))
    cosines = np.empty(len(captions))
    for positions, texts in encoder.captions.blocks(captions, "pooled"):
        own = photo_vectors.take(photo_of_pair[positions])
        lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(texts, axis=1)
        cosines[positions] = np.vecdot(own, texts) / lengths
    return cosines


def _cut(table: PairTable, settings: SimiSettings | ClipSettings) -> np.ndarray:
    return CachedEncoder(settings.encoder).is_cut(table.captions())


def _clip_named(name: str) -> ClipSettings:
    model, pretrained = open_clip_parts(name)
    return ClipSettings(model=model, pretrained=pretrained)


SCORERS = {
    "simi": Scorer(
        score_similarity,
        SimiSettings(encoder=DEFAULT_ENCODER),
        with_model=lambda name: SimiSettings(encoder=name),
        cut=_cut,
    ),
    "simi-clip": Scorer(score_similarity, ClipSettings(), with_model=_clip_named, cut=_cut),
}
