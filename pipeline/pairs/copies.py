"""Which photos are copies of one another: resized or saved again, but not shot again.

Miniatures find the candidates, and the photos themselves then decide, since two screenshots or
forms may differ in one digit.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from ..core.disk_rows import DiskRows
from .photos import UNREADABLE, located, photo_size, shrunk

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

SKETCH_SIDE, MOST_SKETCHES = 96, 1024  # by which the nearest are found among many candidates
FULL_SIDE, LEAST_SIDE = 2048, 1440  # the second lets a phone's JPEG be decoded at half its size
# The worst spot may differ by so much, and more where resizing and compression have blurred all
# edges. In screenshots, one other digit of 11 pixels made at least 31.
WORST_SPOT, SPOT_TO_EDGES, WORST_SPOT_EVER = 16, 4, 56
WORST_COLOUR = 40


class Miniatures:
    """Each photo's, on disk."""

    def __init__(self) -> None:
        self._rows, self._numbers = DiskRows(), dict[str, int]()

    def add(self, name: str, miniature: np.ndarray) -> None:
        self._rows.put([self._numbers.setdefault(name, len(self._numbers))], miniature[None])

    def of(self, names: Sequence[str]) -> np.ndarray:
        return self._rows.take(np.array([self._numbers[name] for name in names]))


def originals(miniatures: Miniatures, digests: Mapping[str, str], folder: Path) -> dict[str, str]:
    """For each photo, the first in `digests` that shows the same picture, which may be itself."""
    first_with: dict[str, str] = {}
    for name, digest in digests.items():
        first_with.setdefault(digest, name)
    names, original = list(first_with.values()), dict[str, str]()
    groups = _look_alikes(miniatures, names) if names else []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        files = {}
        for number in sorted(number for group in groups for number in group):
            files[number] = folder / names[number]
            with suppress(FileNotFoundError):  # shards are quick only in their order
                if isinstance(content := located(files[number]), bytes):
                    files[number] = Path(scratch, str(number))
                    files[number].write_bytes(content)
        families = pool.map(lambda group: _families([files[n] for n in group]), groups)
        for group, family_of in zip(groups, families, strict=True):
            leaders: dict[int, str] = {}
            for number, family in zip(group, family_of, strict=True):
                original[names[number]] = leaders.setdefault(family, names[number])
    firsts = {name: first_with[digest] for name, digest in digests.items()}
    return {name: original.get(first, first) for name, first in firsts.items()}


def _look_alikes(miniatures: Miniatures, names: Sequence[str]) -> list[list[int]]:
    """Groups of two or more, as rising positions in `names`."""
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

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
            if one != other < len(names) and _is_alike(*miniatures.of([names[one], names[other]]))
        ]
    ends = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(len(names),) * 2)
    group_of = csgraph.connected_components(graph, directed=False)[1]
    groups = dict[int, list[int]]()
    for number in np.unique(ends).tolist():
        groups.setdefault(group_of[number], []).append(number)
    return [
        group[start : start + MOST_SKETCHES]
        for group in groups.values()
        for start in range(0, len(group), MOST_SKETCHES)
    ]


def _is_alike(first: np.ndarray, second: np.ndarray) -> bool:
    differences = np.abs(first.astype(np.int16) - second)
    contrast = float(np.abs(first - np.median(first, (0, 1))).mean())
    return bool(
        contrast >= LEAST_CONTRAST
        and differences.mean() <= min(MEAN_DIFFERENCE, contrast / CONTRAST_TO_DIFFERENCE)
        and differences.max() <= LARGEST_DIFFERENCE
    )


def _families(files: Sequence[Path]) -> list[int]:
    """A number for each, which its copies share."""
    family_of = np.arange(len(files))  # its largest photo, so that no thumbnail joins two others
    with suppress(UNREADABLE):  # a photo that has gone is no proven copy
        areas = [np.prod(photo_size(file)) for file in files]
        for link in _links(files):
            small, large = sorted(family_of[link], key=lambda number: areas[number])
            if _is_same(*(shrunk(files[own], FULL_SIDE, LEAST_SIDE) for own in (small, large))):
                family_of[family_of == small] = large
    return list(family_of.tolist())


def _links(files: Sequence[Path]) -> Iterator[list[int]]:
    """The fewest and closest pairs that connect them all, so that not all are compared in full."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    if len(files) <= 2:
        yield from [[0, 1]][: len(files) - 1]
        return
    sketches = np.empty((len(files), SKETCH_SIDE**2), np.float32)
    for sketch, file in zip(sketches, files, strict=True):
        grey = shrunk(file, FULL_SIDE, 3 * SKETCH_SIDE).convert("L")
        sketch[:] = np.asarray(grey.resize((SKETCH_SIDE,) * 2, Image.Resampling.LANCZOS)).ravel()
    sketches -= sketches.mean(0)
    squares = np.einsum("ij,ij->i", sketches, sketches)
    distances = squares[:, None] + squares - 2 * sketches @ sketches.T
    tree = minimum_spanning_tree(distances.clip(1)).tocoo()  # 0 would mean no link
    for link in np.argsort(tree.data, kind="stable"):
        yield [tree.row[link], tree.col[link]]


def _is_same(first: Image.Image, second: Image.Image) -> bool:
    """A copy differs a little along all its edges, and other content much in some spot."""
    size = min(first.width, second.width), min(first.height, second.height)
    pair = [own.resize(size, Image.Resampling.LANCZOS).convert("YCbCr") for own in (first, second)]

    def blurred(channel: int, radius: int) -> Iterator[np.ndarray]:
        for own in pair:
            yield np.asarray(own.getchannel(channel).filter(ImageFilter.GaussianBlur(radius)), "i2")

    one, other = blurred(0, 1)
    differences = np.abs(one - other)
    slopes = np.abs(np.diff(one, axis=0, prepend=one[:1])) + np.abs(
        np.diff(one, prepend=one[:, :1])
    )
    is_edge = slopes >= max(8, np.median(slopes[slopes >= min(4, slopes.max())]))
    at_edges = np.quantile(differences[is_edge], 0.75) if is_edge.any() else 0
    if differences.max() > min(WORST_SPOT + SPOT_TO_EDGES * at_edges, WORST_SPOT_EVER):
        return False
    colours = (np.abs(np.subtract(*blurred(channel, 3))) for channel in (1, 2))
    return all(own.max() <= WORST_COLOUR for own in colours)
