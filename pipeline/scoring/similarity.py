"""Simi-CL with a dual encoder: the cosine of a pair's embeddings. High is easy."""

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from ..encoders.cached import CachedEncoder
from .settings import ClipSettings, SimiSettings

PAIRS_AT_ONCE = 50_000  # bounds memory: 150 MB for each side at SigLIP's width


def score_similarity(table: PairTable, settings: SimiSettings | ClipSettings) -> pd.DataFrame:
    encoder = CachedEncoder(settings.encoder)
    # Captions first, so that a model with no text side is refused before any long work.
    caption_keys = encoder.store_captions(table.pairs["caption"].tolist())
    encoder.store_photos(table.paths_by_digest())
    photo_keys = table.pairs["sha256"].tolist()

    cosines = np.empty(len(photo_keys))
    for start in range(0, len(cosines), PAIRS_AT_ONCE):
        block = slice(start, start + PAIRS_AT_ONCE)
        photos = encoder.photos.rows(photo_keys[block], "pooled")
        captions = encoder.captions.rows(caption_keys[block], "pooled")
        lengths = np.linalg.norm(photos, axis=1) * np.linalg.norm(captions, axis=1)
        cosines[block] = np.vecdot(photos, captions) / lengths
    return pd.DataFrame({"score": cosines, "difficulty": -cosines})
