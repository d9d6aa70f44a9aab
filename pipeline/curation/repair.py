"""Where `repair` moves the captions that the findings call wrong."""

import numpy as np
import pandas as pd

from ..core.vectors import unit
from ..encoders.cached import CachedEncoder
from ..pairs.table import PairTable
from ..scoring.similarity import pair_cosines
from . import reasons
from .findings import is_wrong

MOST_CANDIDATES = 10_000  # photos for each caption, so that time grows linearly


def moves(table: PairTable, findings: pd.DataFrame, encoder: CachedEncoder) -> pd.DataFrame:
    """For each pair, `best_image`, `best_score`, and the photo that its caption is `moved_to`.

    A shifted caption goes where the findings say. A mismatched one goes to its best photo, if it
    fits that as well as the median kept pair fits.
    """
    is_homeless = findings["code"].isin([reasons.MISMATCH.code, reasons.SHIFTED.code])
    best = best_photos(table, is_homeless.to_numpy(), encoder)
    best["best_image"] = findings["moved_to"].fillna(best["best_image"])
    kept = pair_cosines(encoder, table.photos(), table.captions())[~is_wrong(findings)]
    fits = best["best_score"] >= pd.Series(kept).median()
    is_moved = is_wrong(findings) & (fits | (findings["action"] == reasons.MOVE))
    return best.assign(moved_to=best["best_image"].where(is_moved))


def best_photos(table: PairTable, doubted: np.ndarray, encoder: CachedEncoder) -> pd.DataFrame:
    """`best_image` and its cosine `best_score`, for the pairs where `doubted` is true.

    Among many photos, a caption's candidates are those that the table lists near its own.
    """
    images = table.pairs.drop_duplicates("sha256")["image"].to_numpy()
    vectors = unit(encoder.photos.get([*dict.fromkeys(table.photos())], "pooled"))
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
            cosines = unit(captions) @ candidates.T
            best_image[rows[positions]] = names[cosines.argmax(1)]
            best_score[rows[positions]] = cosines.max(1)
    return pd.DataFrame({"best_image": best_image, "best_score": best_score})
