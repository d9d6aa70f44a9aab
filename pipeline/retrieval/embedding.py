"""Photo vectors straight from an encoder, through the store."""

from pathlib import Path

import pandas as pd

from ..datasets.table import PairTable
from ..encoders.cached import CachedEncoder
from .vectors import PhotoVectors


def embed_table(table: PairTable, encoder: CachedEncoder) -> PhotoVectors:
    encoder.store_photos(table.paths_by_digest())
    photos = table.pairs.drop_duplicates("image")
    pooled = encoder.photos.rows(photos["sha256"].tolist(), "pooled")
    return PhotoVectors(pd.Index(photos["image"]), pooled, encoder.recipe)


def photo_vectors(table: PairTable, encoder: str | None, shared_features: Path) -> PhotoVectors:
    """From retrieval's own encoder, or else from the captioner's features."""
    if encoder is None:
        return PhotoVectors.load(shared_features)
    return embed_table(table, CachedEncoder(encoder))
