"""For a caption that does not fit its photo, the training photo that it fits best."""

import numpy as np
import pandas as pd

from ..encoders.cached import CachedEncoder
from ..pairs.table import PairTable

MOST_CANDIDATES = 10_000  # photos for each caption, so that time grows linearly


def best_photos(table: PairTable, doubted: np.ndarray, encoder: CachedEncoder) -> pd.DataFrame:
    """`best_image` and its cosine `best_score`, for the pairs where `doubted` is true.

    Among many photos, a caption's candidates are those that the table lists near its own.
    """
    images = table.pairs.drop_duplicates("sha256")["image"].to_numpy()
    vectors = encoder.photos.get([*dict.fromkeys(table.photos())], "pooled")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pools = -(-len(images) // MOST_CANDIDATES)
    pool_of_photo = np.arange(len(images)) * pools // len(images)
    pool_of_pair = pool_of_photo[table.pairs["sha256"].factorize()[0]]

    best_image, best_score = np.full(len(doubted), None), np.full(len(doubted), np.nan)
    for pool in range(pools):
        members = pool_of_photo == pool
        names, candidates = images[members], vectors[members]
        rows = np.flatnonzero(doubted & (pool_of_pair == pool))
        texts = table.pairs["caption"].iloc[rows].tolist()
        for positions, captions in encoder.captions.blocks(texts, "pooled"):
            cosines = captions @ candidates.T / np.linalg.norm(captions, axis=1, keepdims=True)
            best_image[rows[positions]] = names[cosines.argmax(1)]
            best_score[rows[positions]] = cosines.max(1)
    return pd.DataFrame({"best_image": best_image, "best_score": best_score})
