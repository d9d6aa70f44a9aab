"""Photos that must stay together, or a model would be tested on what it has learnt by heart.

They are those of one group in the user's file, copies, and those that share a long caption which
few others have. The last is a guess, and so never makes a large family.
"""

import numpy as np
import pandas as pd

from .table import original_of

LONG_WORDS, LONG_BYTES = 6, 40  # either makes a caption long. Some scripts have no spaces
FEW_SHARE, FEW_AT_LEAST, FEW_AT_MOST = 0.03, 5, 50  # of the photos. More of them are a class


def families(pairs: pd.DataFrame) -> pd.Series:
    """For each pair, the first photo that is related to its own. `group` may be empty."""
    photo, names = pd.factorize(original_of(pairs))
    few = np.clip(FEW_SHARE * len(names), FEW_AT_LEAST, FEW_AT_MOST)
    groups = pd.DataFrame({"photo": photo, "key": pairs["group"]})[pairs["group"] != ""]
    certain = _components(groups, len(names))

    texts = pairs["caption"].str.casefold().str.replace(r"[\s.,;:!?]+", " ", regex=True).str.strip()
    said = pd.DataFrame({"photo": photo, "key": texts})
    said = said[said["key"].duplicated(keep=False)].drop_duplicates()
    is_long = [
        key.count(" ") + 1 >= LONG_WORDS or len(key.encode()) >= LONG_BYTES for key in said["key"]
    ]
    shared = said[np.array(is_long, bool) & (said.groupby("key")["photo"].transform("size") <= few)]

    # Where single captions chain many photos together, only those with all captions alike count.
    family, guessed = certain, shared
    for is_strict in (False, True):
        if is_strict:
            own = pd.Series(texts.to_numpy(), photo).loc[guessed["photo"].unique()]
            wholes = own.groupby(level=0).agg(lambda texts: "\n".join(sorted(set(texts))))
            guessed = pd.DataFrame({"photo": wholes.index, "key": wholes.to_numpy()})
        joined = _components(guessed.assign(photo=family[guessed["photo"]]), len(names))[family]
        is_small = np.bincount(joined)[joined] <= few
        family, guessed = np.where(is_small, joined, family), guessed[~is_small[guessed["photo"]]]
    return pd.Series(names[family[photo]], pairs.index)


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
