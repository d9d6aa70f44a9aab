"""Training, validation and test: how a split is drawn, and how small it may be."""

import hashlib

import numpy as np
import pandas as pd

from ..core.errors import InputError

HELD_OUT_SHARE = 0.1  # for validation, and again for test
# CIDEr weighs words by how few photos use them, so it is always 0 on a single photo.
FEWEST_PHOTOS = {"train": 1, "val": 2, "test": 2}
FEWEST_GROUPS = 2  # in a part that is dealt out


def position_of(name: str, seed: int) -> float:
    """From 0 to 1, as good as at random."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest()[:6]) / 2**48


def draw_split(photo: str, seed: int, held_out_share: float = HELD_OUT_SHARE) -> str:
    """From the name and the seed alone, so that no photo moves when others are added."""
    if (draw := position_of(photo, seed)) < held_out_share:
        return "test"
    return "val" if draw < 2 * held_out_share else "train"


def dealt(sizes: pd.Series, shares: np.ndarray, seed: int) -> np.ndarray:
    """Each group's part, where chance would leave them uneven. The largest groups go first, each
    to the part that is furthest from its share, and every part gets FEWEST_GROUPS if it can."""
    parts, filled, counts = np.empty(len(sizes), int), np.zeros(len(shares)), np.zeros(len(shares))
    positions = np.array([position_of(name, seed) for name in sizes.index])
    for group in np.lexsort((positions, -sizes.to_numpy())):
        owed = np.maximum(FEWEST_GROUPS - counts, 0)
        lacking = shares * sizes.sum() - filled
        is_urgent = owed.sum() >= len(sizes) - counts.sum()
        parts[group] = part = np.lexsort((-lacking, -owed * is_urgent))[0]
        filled[part], counts[part] = filled[part] + sizes.iloc[group], counts[part] + 1
    return parts


def check_split_size(split: str, photos: int, where: object) -> None:
    if photos < FEWEST_PHOTOS[split]:
        state = "is empty" if photos == 0 else f"has only {photos} photo"
        raise InputError(
            f"{where}: the {split} split {state}. It needs at least {FEWEST_PHOTOS[split]}, so "
            "add more photos, or more groups of them."
        )


def splits_with_related_together(pairs: pd.DataFrame, family: pd.Series) -> pd.Series:
    """Each pair's split, where the photos of a `family` follow the first of them.

    A photo whose split the file has `given` leads, and follows only a photo that the file puts in
    the same split. If a split of few families would stay empty, they are dealt out instead.
    """
    ordered = pairs.assign(family=family).sort_values("given", key=lambda s: s == "", kind="stable")
    leading = ordered.groupby("family")["given"].transform("first")
    side = ordered["given"].where(ordered["given"] != "", leading)
    splits = ordered.groupby(["family", side])["split"].transform("first").sort_index()

    photos, names = pairs["image"].groupby(splits).nunique(), list(FEWEST_PHOTOS)
    is_short = any(photos.get(split, 0) < fewest for split, fewest in FEWEST_PHOTOS.items())
    if (
        not is_short
        or (pairs["given"] != "").any()
        or family.nunique() < FEWEST_GROUPS * len(names)
    ):
        return splits
    sizes = pairs["image"].groupby(family).nunique()
    parts = dealt(sizes, np.array([1 - 2 * HELD_OUT_SHARE, HELD_OUT_SHARE, HELD_OUT_SHARE]), 0)
    return family.map(pd.Series(np.array(names)[parts], sizes.index))
