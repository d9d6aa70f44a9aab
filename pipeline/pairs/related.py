"""Photos that must stay together, or a model would be tested on what it has learnt by heart.

They are those of one group in the user's file, copies, and those that share a long caption which
few others have. The last is a guess, and so never makes a large family.
"""

import numpy as np
import pandas as pd

from .table import original_of

LONG_WORDS, BYTES_A_WORD = 6, 7  # some scripts have no spaces between their words
# The longer a caption, the more photos may share it. Any more of them are a class with a label.
FEW, WORDS_FOR_EACH_PHOTO, LARGEST_SHARE, MOST = 5, 2, 0.04, 50


def families(pairs: pd.DataFrame) -> pd.Series:
    """For each pair, the first photo that is related to its own. `group` may be empty."""
    photo, names = pd.factorize(original_of(pairs))
    groups = pd.DataFrame({"photo": photo, "key": pairs["group"]})[pairs["group"] != ""]
    family = _components(groups, len(names))

    texts = pairs["caption"].str.casefold().str.replace(r"[\s.,;:!?]+", " ", regex=True).str.strip()
    said = pd.DataFrame({"photo": photo, "key": texts}).drop_duplicates()
    links = said[said["key"].duplicated(keep=False)]
    words = np.array(
        [max(key.count(" ") + 1, len(key.encode()) / BYTES_A_WORD) for key in links["key"]]
    )
    few = (words / WORDS_FOR_EACH_PHOTO).clip(max=min(MOST, LARGEST_SHARE * len(names))).clip(FEW)
    sharers = links.groupby("key")["photo"].transform("size")
    links = links.assign(few=few)[(words >= LONG_WORDS) & (sharers <= few)]
    family, links = _joined_if_few(family, links)

    # Where single captions chain many photos together, only those with all captions alike count.
    own = said[said["photo"].isin(links["photo"])].sort_values("key").groupby("photo")["key"]
    family, _ = _joined_if_few(family, links.assign(key=links["photo"].map(own.agg("\n".join))))
    return pd.Series(names[family[photo]], pairs.index)


def _joined_if_few(family: np.ndarray, links: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Also returns the links that would make too large a family."""
    joined = _components(links.assign(photo=family[links["photo"]]), len(family))[family]
    allowed = np.zeros(len(family))
    np.maximum.at(allowed, joined[links["photo"]], links["few"])
    is_few = (np.bincount(joined, minlength=len(family)) <= allowed)[joined]
    return np.where(is_few, joined, family), links[~is_few[links["photo"]]]


def _components(links: pd.DataFrame, photos: int) -> np.ndarray:
    """For each photo, the first that it reaches through the `key`s that `photo`s share."""
    if links.empty:
        return np.arange(photos)
    from scipy.sparse import coo_array, csgraph

    keys = photos + links["key"].factorize()[0]
    graph = coo_array((np.ones(len(links)), (links["photo"], keys)), shape=(keys.max() + 1,) * 2)
    labels = csgraph.connected_components(graph, directed=False)[1][:photos]
    _, first, place = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(first[place])
