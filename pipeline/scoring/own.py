"""The user's own scores: from a plug-in, or from a column of their caption file."""

import numpy as np
import pandas as pd

from ..core.errors import InputError, bullet_list
from ..core.plugin_numbers import numbers_from
from ..core.plugins import Plugin
from ..pairs.table import PairTable


def plugin_scores(plugin: Plugin, table: PairTable) -> np.ndarray:
    pairs = table.pairs[["row", "image", "caption"]].reset_index(drop=True)
    folder = table.photo_folder.absolute()
    paths = [str(folder / image) for image in pairs["image"]]
    return numbers_from(plugin, pairs.assign(path=paths), "pair")


def numbers_in(texts: pd.Series) -> np.ndarray:
    """NaN for each that is none. A comma is a decimal one, unless it may part thousands."""
    texts = texts.astype("str").str.strip().str.replace("\u2212", "-")
    has_comma = texts.str.fullmatch(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?")
    may_be_thousands = texts.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    numbers = pd.to_numeric(texts.mask(has_comma, texts.str.replace(",", ".")), errors="coerce")
    # Where all numbers have a comma, either reading gives the same order.
    if (has_comma & ~may_be_thousands).any() or has_comma.sum() == numbers.count():
        numbers = numbers.mask(may_be_thousands & ~has_comma)
    else:
        numbers = numbers.mask(has_comma)
    return numbers.to_numpy(np.float64, na_value=np.nan)


def column_scores(column: str, cells: pd.DataFrame) -> np.ndarray:
    """`cells` has each pair's `text` in that column, and its `origin` in the file."""
    scores = numbers_in(cells["text"])
    if len(bad := cells[~np.isfinite(scores)]):
        listed = [f"{at}: {text!r}" for at, text in zip(bad["origin"], bad["text"], strict=True)]
        raise InputError(
            f"The column {column!r} needs a number, such as 0.31 and with no mark between "
            f"thousands, for each training pair. {len(bad)} have none:{bullet_list(listed)}"
        )
    return scores


def as_scores(table: PairTable, scores: np.ndarray, easy: str | None) -> pd.DataFrame:
    """With the columns that simicl's own scorers give."""
    pairs = table.pairs.reset_index(drop=True)
    difficulty = -scores if easy == "high" else scores
    return pairs[["image", "caption"]].assign(score=scores, difficulty=difficulty, row=pairs["row"])
