"""Write a data set's image features: from the store, or from the user's region features."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..datasets.table import PairTable
from ..errors import InputError
from ..files import write_record, write_table
from ..progress import progress_bar
from .array_files import write_rows
from .bottom_up import find_regions
from .cached import CachedEncoder
from .features import GRID_FILE, IMAGES_FILE, POOLED_FILE, RECIPE_FILE, REGIONS_FILE
from .settings import BOTTOM_UP, FeatureSettings


def extract_features(table: PairTable, settings: FeatureSettings, folder: Path) -> None:
    if settings.encoder == BOTTOM_UP:
        _import_regions(table, folder)
    else:
        write_grids(table, CachedEncoder(settings.encoder), settings.grid, folder)


def write_grids(table: PairTable, encoder: CachedEncoder, grid: int, folder: Path) -> None:
    if grid > (side := encoder.patches_per_side()):
        raise InputError(
            f"features.grid is {grid}, but {encoder.name} has only {side} patches a side."
        )
    encoder.store_photos(table.paths_by_digest())

    photos = table.pairs.drop_duplicates("image")
    digests = photos["sha256"].tolist()
    grids = (
        (positions, pool_patches(patches, grid))
        for positions, patches in encoder.photos.blocks(digests, "patches")
    )
    write_rows(folder / GRID_FILE, grids)
    write_rows(folder / POOLED_FILE, encoder.photos.blocks(digests, "pooled"))
    write_table(folder / IMAGES_FILE, photos[["image"]])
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
    if table.regions is None:
        raise InputError(f"features.encoder is {BOTTOM_UP}, but the data set names no `regions`.")
    photos = table.pairs.drop_duplicates("image")
    places = find_regions(table.regions, photos)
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
