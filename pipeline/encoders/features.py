"""A data set's image features on disk, memory-mapped: a grid, or each photo's detected regions.

For a pretrained captioner, the folder holds its image tokens instead, or else lists the photos.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ..core.errors import InputError
from ..core.files import read_record, read_table, write_record, write_rows, write_table
from ..core.progress import progress_bar
from ..core.settings import Settings
from ..pairs.photos import Photo
from ..pairs.table import PAIRS_FILE, PairTable
from .bottom_up import find_regions
from .cached import CachedEncoder, same_encoding
from .cached_vlm import CachedVlm
from .checkpoints import BOTTOM_UP

POOLED_FILE = "pooled.npy"
GRID_FILE = "grid.npy"
REGIONS_FILE = "regions.npy"
IMAGES_FILE = "images.parquet"
RECIPE_FILE = "features.json"
TOKENS_FILE = "tokens.npy"
TOKEN_RECIPE_FILE = "tokens.json"
PHOTOS_FOLDER = "photos"
FOR_CAPTIONER = "for_captioner.json"  # a hash of what it reads, so that nothing else retrains it


class FeatureSettings(Settings):
    encoder: str = Field(min_length=1)
    grid: int = Field(ge=0)


class ImageFeatures:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.recipe = read_record(folder / RECIPE_FILE)  # the encoder and preprocessing
        images = read_table(folder / IMAGES_FILE)
        self._row_of_image = {image: row for row, image in enumerate(images["image"].tolist())}
        self._pooled = np.load(folder / POOLED_FILE, mmap_mode="r")
        self.is_grid = "regions" not in images
        self.has_regions = self.recipe.get("grid") != 0  # beside the pooled vector
        if not self.is_grid:
            self._counts = images["regions"].to_numpy()
            self._starts = self._counts.cumsum() - self._counts

    @cached_property
    def _parts(self) -> np.ndarray:
        file = self._folder / (GRID_FILE if self.is_grid else REGIONS_FILE)
        parts: np.ndarray = np.load(file, mmap_mode="r")
        return parts

    @cached_property
    def token_recipe(self) -> dict[str, Any]:
        return read_record(self._folder / TOKEN_RECIPE_FILE)

    @cached_property
    def tokens(self) -> np.ndarray:
        """(images, tokens, width)."""
        tokens: np.ndarray = np.load(self._folder / TOKENS_FILE, mmap_mode="r")
        return tokens

    @cached_property
    def photos(self) -> list[Photo]:
        """Each row's, for a captioner that reads pixels."""
        return PairTable.load(self._folder / PHOTOS_FOLDER).photos()

    def check_recipe(self, trained_on: Mapping[str, object], of_tokens: bool = False) -> None:
        recipe = self.token_recipe if of_tokens else self.recipe
        if not same_encoding(recipe, trained_on):
            raise InputError(
                f"{self._folder} holds the features {recipe}, "
                f"but the model was trained on {trained_on}."
            )

    def rows_of(self, images: Iterable[str]) -> np.ndarray:
        return np.array([self._row_of_image[image] for image in images])

    def pooled(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._pooled[rows], np.float32)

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
        if not self.has_regions:
            return self.pooled(rows)[:, None]
        # CLIP's pooled vector is narrower than its patches. Zeros make up any difference.
        _, cells, grid_width = self._parts.shape
        pooled_width = self._pooled.shape[1]
        regions = np.zeros((len(rows), 1 + cells, max(pooled_width, grid_width)), np.float32)
        regions[:, 0, :pooled_width] = self._pooled[rows]
        regions[:, 1:, :grid_width] = self._parts[rows]
        return regions


def extract_features(
    table: PairTable, settings: FeatureSettings, folder: Path, captioner: str | None = None
) -> None:
    """`captioner` names a pretrained one, which reads no grid."""
    model = CachedVlm(captioner) if captioner else None  # a wrong name fails before the long work
    if settings.encoder == BOTTOM_UP:
        _import_regions(table, folder)
    else:
        write_grids(table, CachedEncoder(settings.encoder), 0 if model else settings.grid, folder)
    if model:
        table = table.one_pair_a_photo()
        if model.keeps_tokens:
            write_rows(folder / TOKENS_FILE, model.photos.blocks(table.photos(), "tokens"))
        else:
            PairTable(table.pairs[["image", "sha256"]], table.place).save(folder / PHOTOS_FOLDER)
        write_record(folder / TOKEN_RECIPE_FILE, model.recipe)


def captioner_files(folder: Path) -> list[Path]:
    """Those that a study's captioner reads. A pretrained one reads no grid."""
    names = [IMAGES_FILE, RECIPE_FILE, POOLED_FILE, GRID_FILE, REGIONS_FILE]
    if (folder / TOKEN_RECIPE_FILE).is_file():
        names = [TOKENS_FILE, f"{PHOTOS_FOLDER}/{PAIRS_FILE}", TOKEN_RECIPE_FILE]
    return [folder / name for name in names if (folder / name).is_file()]


def write_grids(table: PairTable, encoder: CachedEncoder, grid: int, folder: Path) -> None:
    """With a `grid` of 0, the pooled vectors alone."""
    if grid and grid > (side := encoder.patches_per_side()):
        raise InputError(
            f"features.grid is {grid}, but {encoder.name} has only {side} patches a side."
        )
    table = table.one_pair_a_photo()
    photos = table.photos()
    if grid:
        patches = encoder.grids.blocks(photos, "patches")
        write_rows(folder / GRID_FILE, ((at, pool_patches(own, grid)) for at, own in patches))
    stored = encoder.grids if grid else encoder.photos
    write_rows(folder / POOLED_FILE, stored.blocks(photos, "pooled"))
    write_table(folder / IMAGES_FILE, table.pairs[["image"]])
    write_record(folder / RECIPE_FILE, {"encoder": encoder.name, "grid": grid} | encoder.recipe)


def pool_patches(patches: np.ndarray, grid: int) -> np.ndarray:
    """Adaptive average pooling, (photos, side, side, width) to (photos, grid², width).

    In NumPy, so that a run with nothing to embed does not wait for torch to import.
    """
    photos, side, _, width = patches.shape
    cell, patch = np.ogrid[:grid, :side]
    covers = (patch >= cell * side // grid) & (patch * grid < (cell + 1) * side)
    weights = (covers / covers.sum(1, keepdims=True)).astype(np.float32)
    pooled = np.kron(weights, weights) @ patches.reshape(photos, -1, width).astype(np.float32)
    return pooled.astype(np.float16)


def _import_regions(table: PairTable, folder: Path) -> None:
    if table.place.regions is None:
        raise InputError(f"features.encoder is {BOTTOM_UP}, but the data set names no `regions`.")
    photos = table.pairs.drop_duplicates("image")
    places = find_regions(table.place.regions, photos)
    width = places[0].read().shape[1]
    counts, means = [], np.empty((len(places), width), np.float32)

    def blocks() -> Iterator[tuple[range, np.ndarray]]:
        start = 0
        with progress_bar("Importing regions", len(places), "photo") as bar:
            for row, place in enumerate(places):
                regions = place.read()
                if regions.shape[1] != width:
                    raise InputError(
                        f"{place}: its features are {regions.shape[1]} wide, "
                        f"but those of {places[0]} are {width}."
                    )
                yield range(start, start + len(regions)), regions
                start += len(regions)
                counts.append(len(regions))
                means[row] = regions.mean(0, dtype=np.float32)
                bar.update()

    write_rows(folder / REGIONS_FILE, blocks())
    write_rows(folder / POOLED_FILE, [(range(len(means)), means)])
    write_table(folder / IMAGES_FILE, photos[["image"]].assign(regions=counts))
    write_record(folder / RECIPE_FILE, {"encoder": BOTTOM_UP, "width": width})
