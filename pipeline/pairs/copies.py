"""Which photos are copies of one another: resized or saved again, but not shot again."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..core.disk_rows import DiskRows

SIDE = 24  # of the miniature by which photos are compared
COARSE_SIDE = 3  # of the one by which the tree finds candidates, so that not all are compared
NEIGHBOURS = 8
AT_ONCE = 4096
# In levels of 0 to 255, with room above what 300 copies of Flickr8k's training photos reached.
COARSE_DISTANCE = 8.0
MEAN_DIFFERENCE = 3.0
LARGEST_DIFFERENCE = 24
# Two pages of text, or two nights, are alike only because a miniature shows little of either.
LEAST_CONTRAST, CONTRAST_TO_DIFFERENCE = 4.0, 10


class Miniatures:
    """Each photo's, on disk."""

    def __init__(self) -> None:
        self._rows, self._numbers = DiskRows(), dict[str, int]()

    def add(self, name: str, miniature: np.ndarray) -> None:
        self._rows.put([self._numbers.setdefault(name, len(self._numbers))], miniature[None])

    def of(self, names: Sequence[str]) -> np.ndarray:
        return self._rows.take(np.array([self._numbers[name] for name in names]))


def originals(miniatures: Miniatures, digests: Mapping[str, str]) -> dict[str, str]:
    """For each photo, the first in `digests` that shows the same picture, which may be itself."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    first_with: dict[str, str] = {}
    for name, digest in digests.items():
        first_with.setdefault(digest, name)
    if not (names := list(first_with.values())):
        return {}
    cells, parts = (-1, *[COARSE_SIDE, SIDE // COARSE_SIDE] * 2, 3), range(0, len(names), AT_ONCE)
    coarse = np.empty((len(names), 3 * COARSE_SIDE**2))
    for start in parts:
        own = miniatures.of(names[start : start + AT_ONCE])
        coarse[start : start + AT_ONCE] = own.reshape(cells).mean((2, 4)).reshape(len(own), -1)
    tree, links = KDTree(coarse), []
    for start in parts:
        _, near = tree.query(
            coarse[start : start + AT_ONCE], NEIGHBOURS, distance_upper_bound=COARSE_DISTANCE
        )
        links += [
            (one, other)
            for one, others in enumerate(near.tolist(), start)
            for other in others
            if one != other < len(names) and _is_same(*miniatures.of([names[one], names[other]]))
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
