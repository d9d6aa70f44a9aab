"""Write a data set's image features from the store, embedding only what it lacks."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..datasets.table import PairTable
from ..errors import InputError
from ..files import atomic_path, write_record, write_table
from .cached import PREPROCESSING_VERSION, CachedEncoder
from .features import GRID_FILE, IMAGES_FILE, POOLED_FILE, RECIPE_FILE
from .settings import FeatureSettings


def extract_features(table: PairTable, settings: FeatureSettings, folder: Path) -> None:
    encoder = CachedEncoder(settings.encoder)
    if settings.grid > encoder.patches_per_side:
        raise InputError(
            f"features.grid is {settings.grid}, but {settings.encoder} has only "
            f"{encoder.patches_per_side} patches a side."
        )
    encoder.store_photos(table.paths_by_digest())

    photos = table.pairs.drop_duplicates("image")
    digests = photos["sha256"].tolist()
    grids = (
        (positions, pool_patches(patches, settings.grid))
        for positions, patches in encoder.photos.blocks(digests, "patches")
    )
    _write_rows(folder / GRID_FILE, len(digests), grids)
    _write_rows(folder / POOLED_FILE, len(digests), encoder.photos.blocks(digests, "pooled"))
    write_table(folder / IMAGES_FILE, photos[["image"]])
    recipe = {"encoder_sha256": encoder.digest, "preprocessing": PREPROCESSING_VERSION}
    write_record(folder / RECIPE_FILE, settings.model_dump() | recipe)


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


def _write_rows(path: Path, count: int, blocks: Iterable[tuple[list[int], np.ndarray]]) -> None:
    """Write a .npy file through plain writes: on a full disk, a writable map dies of SIGBUS."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        header_size = 0
        for positions, rows in blocks:
            if not header_size:
                header = np.lib.format.header_data_from_array_1_0(rows)
                header |= {"shape": (count, *rows.shape[1:]), "fortran_order": False}
                np.lib.format.write_array_header_1_0(file, header)
                header_size = file.tell()
            for position, row in zip(positions, rows, strict=True):
                file.seek(header_size + position * row.nbytes)
                file.write(row.tobytes())
