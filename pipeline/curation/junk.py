"""Text that describes no photo: a file's name, or one text on many unrelated photos."""

import re

import numpy as np
import pandas as pd

from ..pairs.photos import PHOTO_SUFFIXES, UNSUPPORTED_SUFFIXES

FEWEST_REPEATS = 3
UNRELATED_GAIN = 1.0  # over its fit with other photos, in the unit of mismatch.py

_ENDINGS = "|".join(map(re.escape, sorted(PHOTO_SUFFIXES | UNSUPPORTED_SUFFIXES)))
_NO_DESCRIPTION = re.compile(
    rf"""
      [\W\d_]+                              # no letter at all
    | (?:\S+\s){{0,2}}\S*(?:{_ENDINGS})      # IMG_2041.jpg, Copy of dog.png
    | (?:https?://|www\.)\S+
    | [a-z]{{1,10}}[_-]?\d{{4,}}[\d\s_()-]*   # DSC_0042
    | (?:img|image|dscn?|photo|picture|screenshot)\s[\d\s_().:-]+
    | (?=.*\d)[\da-f-]{{16,}}                 # a hash
    """,
    re.VERBOSE | re.IGNORECASE,
)


def is_file_name(caption: str) -> bool:
    return _NO_DESCRIPTION.fullmatch(caption) is not None


def same_wording(captions: pd.Series) -> pd.Series:
    """A key that captions share if they differ only in letter case, spacing or punctuation."""
    return captions.map(lambda text: re.sub(r"[\W_]+", " ", text.casefold()).strip()).astype("str")


def is_boilerplate(
    wording: pd.Series, families: np.ndarray, gains: np.ndarray, below_the_right: np.ndarray
) -> np.ndarray:
    """On several photos, which it fits no better than it fits others, and worse than captions do.

    The last spares a true text that most of a file shares, such as "a dog" among dogs.
    """
    table = pd.DataFrame({"family": families, "gain": gains, "low": below_the_right})
    groups = table.groupby(wording.to_numpy())
    is_repeated = groups["family"].transform("nunique") >= FEWEST_REPEATS
    is_unrelated = groups["gain"].transform("mean") < UNRELATED_GAIN
    return (is_repeated & is_unrelated & (groups["low"].transform("mean") > 0.5)).to_numpy()
