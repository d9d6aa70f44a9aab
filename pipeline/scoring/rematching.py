"""For a caption that does not fit its photo, the training photo that it fits best."""

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from ..encoders.cached import CachedEncoder
from ..encoders.filling import text_key
from .settings import SimiSettings

MOST_CANDIDATES = 10_000  # photos for each caption, so that time grows linearly


def best_photos(table: PairTable, doubted: np.ndarray, settings: SimiSettings) -> pd.DataFrame:
    """`best_image` and its cosine `best_score`, for the pairs where `doubted` is true."""
    encoder, photos = CachedEncoder(settings.encoder), table.pairs.drop_duplicates("sha256")
    images, vectors = photos["image"].to_numpy(), encoder.photos.rows([*photos["sha256"]], "pooled")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pools = np.array_split(np.arange(len(photos)), -(-len(photos) // MOST_CANDIDATES))

    rows = np.flatnonzero(doubted)
    keys = [text_key(caption) for caption in table.pairs["caption"].iloc[rows]]
    best_image, best_score = np.full(len(doubted), None), np.full(len(doubted), np.nan)
    for turn, (positions, captions) in enumerate(encoder.captions.blocks(keys, "pooled")):
        pool = pools[turn % len(pools)]
        candidates = vectors[pool[0] : pool[-1] + 1]
        cosines = captions @ candidates.T / np.linalg.norm(captions, axis=1, keepdims=True)
        best_image[rows[positions]] = images[pool[cosines.argmax(1)]]
        best_score[rows[positions]] = cosines.max(1)
    return pd.DataFrame({"best_image": best_image, "best_score": best_score})
