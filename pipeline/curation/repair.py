"""The findings as columns beside a study's scores, from which `filter` and `repair` train."""

import numpy as np
import pandas as pd

from ..encoders.cached import CachedEncoder
from ..pairs.table import PairTable
from ..scoring.similarity import pair_cosines
from . import reasons
from .findings import Models, find

MOST_CANDIDATES = 10_000  # photos for each caption, so that time grows linearly


def with_findings(
    scores: pd.DataFrame, table: PairTable, encoder: str, repairs: bool
) -> tuple[pd.DataFrame, list[str]]:
    """And the findings' notes. `repairs` also searches a photo for each mismatched caption."""
    found, notes = find(table, Models(encoder))
    scores = scores.assign(mismatched=mismatched_cosines(table, CachedEncoder(encoder)))
    if repairs:
        is_homeless = found["reason"].isin([reasons.MISMATCH.text, reasons.SHIFTED.text])
        best = best_photos(table, is_homeless.to_numpy(), CachedEncoder(encoder))
        best["best_image"] = found["moved_to"].fillna(best["best_image"])
        scores = scores.join(best)
    return scores.join(found[["doubt", "action", "reason"]]), notes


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


def mismatched_cosines(table: PairTable, encoder: CachedEncoder) -> np.ndarray:
    """Of each pair's caption with another photo, drawn at random. It embeds nothing anew."""
    photo_of_pair, photos = table.pairs["sha256"].factorize()[0], [*dict.fromkeys(table.photos())]
    shifts = np.random.default_rng(0).integers(1, max(2, len(photos)), len(photo_of_pair))
    others = [photos[number] for number in (photo_of_pair + shifts) % len(photos)]
    return pair_cosines(encoder, others, table.captions())
