"""Training, validation and test: how a split is drawn, and how small it may be."""

import hashlib

import pandas as pd

from ..core.errors import InputError

HELD_OUT_SHARE = 0.1  # for validation, and again for test
# CIDEr weighs words by how few photos use them, so it is always 0 on a single photo.
FEWEST_PHOTOS = {"train": 1, "val": 2, "test": 2}


def draw_split(photo: str, seed: int, held_out_share: float = HELD_OUT_SHARE) -> str:
    """From the name and the seed alone, so that no photo moves when others are added."""
    draw = int.from_bytes(hashlib.sha256(f"{seed}:{photo}".encode()).digest()[:6]) / 2**48
    if draw < held_out_share:
        return "test"
    return "val" if draw < 2 * held_out_share else "train"


def check_split_size(split: str, photos: int, where: object) -> None:
    if photos < FEWEST_PHOTOS[split]:
        state = "is empty" if photos == 0 else f"has only {photos} photo"
        raise InputError(
            f"{where}: the {split} split {state}. It needs at least {FEWEST_PHOTOS[split]}."
        )


def splits_with_copies_together(pairs: pd.DataFrame, original: pd.Series) -> pd.Series:
    """Each pair's split, where photos with the same `original` follow the first of them.

    A `group` moves as one. A photo whose split the file has `given` leads, and follows only a
    photo that the file puts in the same split.
    """
    family = original
    if (grouped := pairs["group"] != "").any():
        from scipy.sparse import coo_array, csgraph

        ends = pd.concat(["photo " + original, ("group " + pairs["group"])[grouped]]).factorize()[0]
        photos, groups = ends[: len(pairs)], ends[len(pairs) :]
        links = coo_array(([1] * len(groups), (photos[grouped], groups)), shape=(len(ends),) * 2)
        family = pd.Series(csgraph.connected_components(links)[1][photos], pairs.index)
    ordered = pairs.assign(family=family).sort_values("given", key=lambda s: s == "", kind="stable")
    leading = ordered.groupby("family")["given"].transform("first")
    side = ordered["given"].where(ordered["given"] != "", leading)
    return ordered.groupby(["family", side])["split"].transform("first").sort_index()
