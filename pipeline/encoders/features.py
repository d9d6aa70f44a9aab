"""A data set's image features on disk, memory-mapped."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..files import read_record, read_table

POOLED_FILE = "pooled.npy"
GRID_FILE = "grid.npy"
IMAGES_FILE = "images.parquet"
RECIPE_FILE = "features.json"


class ImageFeatures:
    def __init__(self, folder: Path) -> None:
        self.recipe = read_record(folder / RECIPE_FILE)  # the encoder and preprocessing
        self._images = pd.Index(read_table(folder / IMAGES_FILE)["image"])
        self._pooled = np.load(folder / POOLED_FILE, mmap_mode="r")
        self._grid = np.load(folder / GRID_FILE, mmap_mode="r")

    def rows_of(self, images: Iterable[str]) -> np.ndarray:
        return np.array([self._images.get_loc(image) for image in images])

    def regions(self, rows: np.ndarray) -> np.ndarray:
        """(images, 1 + grid², width) in float32: the pooled vector, then the grid row by row."""
        return np.concatenate([self._pooled[rows, None], self._grid[rows]], 1, dtype=np.float32)
