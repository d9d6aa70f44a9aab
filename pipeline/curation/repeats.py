"""Rows that repeat an earlier one, and photos that leak between splits."""

from pathlib import Path

import pandas as pd

from ..formats.records import OtherCells
from ..pairs.shard_files import shard_of
from ..pairs.table import PairTable, original_of
from .forms import wording

USUAL_COUNT = 0.9  # the quantile of the photos' numbers of different captions


def repeats(table: PairTable, other_cells: OtherCells | None) -> pd.DataFrame:
    """For each pair: the `row` with the same picture and wording that it repeats, or NA; whether
    it only `fills` its photo's usual number of captions; and whether it is `surplus`.

    A surplus row is an earlier one again in every cell, with the very same file as its photo.
    Without `other_cells`, that is not known of any row.
    """
    pairs = table.pairs
    original, words = original_of(pairs), pairs["caption"].map(wording)
    first = pairs["row"].groupby([original, words]).transform("first")
    is_repeat = first != pairs["row"]

    # Where each photo has five captions, two of its writers may have written the same.
    usual = words.groupby(pairs["image"]).nunique().quantile(USUAL_COUNT, "lower")
    fills = pairs.groupby("sha256")["row"].transform("size") <= usual
    fills &= is_repeat & (pairs["image"] == original)

    is_exact = pd.Series(False, pairs.index)
    if other_cells and len(alike := pairs[first.duplicated(keep=False)]):
        cells = other_cells(alike["row"].tolist())
        whole = alike[["sha256", "caption", "split"]].assign(
            folder=[_folder_of(table.photo_folder / image) for image in alike["image"]],
            cells=[repr(dict(cells.get(row, {}))) for row in alike["row"].tolist()],
        )
        is_exact[alike.index] = whole.duplicated()
    row = first.astype("Int64").where(is_repeat)
    return pd.DataFrame({"row": row, "fills": fills, "surplus": is_exact & ~fills})


def _folder_of(photo: Path) -> str:
    """It may be a label, which a shard's name is not."""
    return str(photo.parent).removeprefix(shard_of(photo))


def is_leaked(pairs: pd.DataFrame) -> pd.Series:
    """Every pair of a picture that is in several splits: which should go is the user's choice."""
    splits = pairs["split"].where(pairs["split"] != "")
    return (splits.groupby(original_of(pairs)).transform("nunique") > 1) & splits.notna()
