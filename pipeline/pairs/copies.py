"""Which photos are copies of one another: resized or saved again, but not shot again."""

from collections.abc import Mapping

import numpy as np

SIDE = 24  # of the miniature by which photos are compared
COARSE_SIDE = 3  # of the one by which the tree finds candidates, so that not all are compared
NEIGHBOURS = 8
# In levels of 0 to 255, with room above what 300 copies of Flickr8k's training photos reached.
COARSE_DISTANCE = 8.0
MEAN_DIFFERENCE = 3.0
LARGEST_DIFFERENCE = 24
# Two pages of text, or two nights, are alike only because a miniature shows little of either.
LEAST_CONTRAST, CONTRAST_TO_DIFFERENCE = 4.0, 10


def originals(miniatures: Mapping[str, np.ndarray], digests: Mapping[str, str]) -> dict[str, str]:
    """For each photo, the first in `digests` that shows the same picture, which may be itself."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    first_with: dict[str, str] = {}
    for name, digest in digests.items():
        first_with.setdefault(digest, name)
    if not (names := list(first_with.values())):
        return {}
    cell = SIDE // COARSE_SIDE
    coarse = np.array(
        [
            miniatures[name].reshape(COARSE_SIDE, cell, COARSE_SIDE, cell, 3).mean((1, 3)).ravel()
            for name in names
        ]
    )
    _, near = KDTree(coarse).query(coarse, NEIGHBOURS, distance_upper_bound=COARSE_DISTANCE)
    links = [
        (one, other)
        for one, others in enumerate(near.tolist())
        for other in others
        if one != other < len(names) and _is_same(miniatures[names[one]], miniatures[names[other]])
    ]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(names),) * 2)
    leaders: dict[int, str] = {}
    families = zip(
        names, csgraph.connected_components(graph, directed=False)[1].tolist(), strict=True
    )
    original = {name: leaders.setdefault(family, name) for name, family in families}
    return {name: original[first_with[digest]] for name, digest in digests.items()}


def _is_same(first: np.ndarray, second: np.ndarray) -> bool:
    differences = np.abs(first.astype(np.int16) - second)
    contrast = float(np.abs(first - np.median(first, (0, 1))).mean())
    return bool(
        contrast >= LEAST_CONTRAST
        and differences.mean() <= min(MEAN_DIFFERENCE, contrast / CONTRAST_TO_DIFFERENCE)
        and differences.max() <= LARGEST_DIFFERENCE
    )
