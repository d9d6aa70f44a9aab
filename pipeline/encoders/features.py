"""A data set's image features on disk, memory-mapped: a grid, or each photo's detected regions."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import read_record, read_table

POOLED_FILE = "pooled.npy"
GRID_FILE = "grid.npy"
REGIONS_FILE = "regions.npy"
IMAGES_FILE = "images.parquet"
RECIPE_FILE = "features.json"


class ImageFeatures:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.recipe = read_record(folder / RECIPE_FILE)  # the encoder and preprocessing
        images = read_table(folder / IMAGES_FILE)
        self._row_of_image = {image: row for row, image in enumerate(images["image"].tolist())}
        self._pooled = np.load(folder / POOLED_FILE, mmap_mode="r")
        self.is_grid = "regions" not in images
        self._parts = np.load(folder / (GRID_FILE if self.is_grid else REGIONS_FILE), mmap_mode="r")
        if not self.is_grid:
            self._counts = images["regions"].to_numpy()
            self._starts = self._counts.cumsum() - self._counts

    def check_recipe(self, trained_on: Mapping[str, object]) -> None:
        if self.recipe != trained_on:
            raise InputError(
                f"{self._folder} holds the features {self.recipe}, "
                f"but the model was trained on {trained_on}."
            )

    def rows_of(self, images: Iterable[str]) -> np.ndarray:
        return np.array([self._row_of_image[image] for image in images])

    def mask(self, rows: np.ndarray) -> np.ndarray | None:
        """(images, regions), false where `regions` pads. A grid has no padding, and no mask."""
        if self.is_grid:
            return None
        real: np.ndarray = np.arange(self._counts[rows].max()) < self._counts[rows, None]
        return real

    def regions(self, rows: np.ndarray) -> np.ndarray:
        """(images, regions, width) in float32. A grid follows its pooled vector, row by row."""
        if (mask := self.mask(rows)) is not None:
            image, region = mask.nonzero()
            regions = np.zeros((*mask.shape, self._parts.shape[1]), np.float32)
            regions[mask] = self._parts[self._starts[rows][image] + region]
            return regions
        # CLIP's pooled vector is narrower than its patches. Zeros make up any difference.
        _, cells, grid_width = self._parts.shape
        pooled_width = self._pooled.shape[1]
        regions = np.zeros((len(rows), 1 + cells, max(pooled_width, grid_width)), np.float32)
        regions[:, 0, :pooled_width] = self._pooled[rows]
        regions[:, 1:, :grid_width] = self._parts[rows]
        return regions
