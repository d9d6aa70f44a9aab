"""Text that was never written for its photos, such as a form's own "Describe the image here".

Many groups share it, it fits their photos no better than any others, and those photos are not of
one kind, as those of a true label are. All of that is weighed between groups, such as patients:
within one the photos are alike, so they would vouch for each other, also with the fitted judge.
"""

import numpy as np
import pandas as pd

from .evidence import Evidence
from .forms import wording

FEWEST_GROUPS, FEWEST_PHOTOS = 3, 5
LEAST_GAIN = 0.5  # of a text that fits: over other photos, in their standard deviations
ALIKE = 0.75  # the quantile of the file's likenesses that most photos of one kind exceed
MOST_OF_A_GROUP, MOST_COMPARED = 8, 128  # photos


def is_form_text(pairs: pd.DataFrame, evidence: Evidence, gains: np.ndarray) -> pd.Series:
    """A photo without a `group` is one by itself, with its copies."""
    photos, texts = evidence.photos, pairs["caption"].map(wording)
    rows = pairs[["sha256"]].assign(text=texts, family=photos.families, gain=gains)
    named = pairs["group"].replace("", None).factorize()[0] if "group" in pairs else -1
    rows["group"] = np.where(named >= 0, named, -1 - photos.families)
    rows = rows[texts.duplicated(keep=False) & (texts != "")].sort_values("sha256", kind="stable")
    rows = rows.drop_duplicates(["text", "family"])

    groups = rows.groupby(["text", "group"])["gain"].agg(["mean", "size"]).groupby("text")
    is_unfit = (groups.size() >= FEWEST_GROUPS) & (groups["size"].sum() >= FEWEST_PHOTOS)
    is_unfit &= groups["mean"].mean() < LEAST_GAIN
    rows = rows[rows["text"].isin(is_unfit.index[is_unfit])]
    if rows.empty:
        return pd.Series(False, pairs.index)

    def likenesses(positions: np.ndarray, groups: np.ndarray) -> np.ndarray:
        vectors = evidence.judge.centred(photos.of(positions))
        return np.asarray((vectors @ vectors.T)[groups[:, None] < groups])

    alike = np.quantile(likenesses(photos.sample, photos.sample), ALIKE)
    rows = rows.groupby(["text", "group"]).head(MOST_OF_A_GROUP).groupby("text").head(MOST_COMPARED)
    unrelated = [
        text
        for text, own in rows.groupby("text")["group"]
        if np.median(likenesses(own.index.to_numpy(), own.to_numpy())) < alike
    ]
    return texts.isin(unrelated)
