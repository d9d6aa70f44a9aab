"""Simi-CL with a dual encoder: the cosine of a pair's embeddings. High is easy."""

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from ..encoders.cached import CachedEncoder
from ..encoders.filling import text_key
from .settings import ClipSettings, SimiSettings


def score_similarity(table: PairTable, settings: SimiSettings | ClipSettings) -> pd.DataFrame:
    encoder = CachedEncoder(settings.encoder)
    # Captions first, so that a model with no text side is refused before any long work.
    caption_keys = encoder.store_captions(table.pairs["caption"].tolist())
    encoder.store_photos(table.paths_by_digest())
    cosines = _cosines(encoder, table.pairs["sha256"], caption_keys)
    return pd.DataFrame({"score": cosines, "difficulty": -cosines})


def mismatched_cosines(table: PairTable, settings: SimiSettings) -> np.ndarray:
    """Of each pair's caption with another photo, drawn at random. It embeds nothing anew."""
    photo_of_pair, digests = table.pairs["sha256"].factorize()
    shifts = np.random.default_rng(0).integers(1, max(2, len(digests)), len(photo_of_pair))
    others = pd.Series(digests[(photo_of_pair + shifts) % len(digests)])
    caption_keys = [text_key(caption) for caption in table.pairs["caption"]]
    return _cosines(CachedEncoder(settings.encoder), others, caption_keys)


def _cosines(encoder: CachedEncoder, photo_keys: pd.Series, caption_keys: list[str]) -> np.ndarray:
    """Reads each shard of captions once, and holds the photos' vectors alone."""
    photo_of_pair, digests = photo_keys.factorize()
    photo_vectors = encoder.photos.rows(list(digests), "pooled")
    cosines = np.empty(len(caption_keys))
    for positions, captions in encoder.captions.blocks(caption_keys, "pooled"):
        photos = photo_vectors[photo_of_pair[positions]]
        lengths = np.linalg.norm(photos, axis=1) * np.linalg.norm(captions, axis=1)
        cosines[positions] = np.vecdot(photos, captions) / lengths
    return cosines
