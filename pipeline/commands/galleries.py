"""What `simicl search` looks through: a workspace's pairs, or the user's own files."""

from pathlib import Path
from typing import Any

import numpy as np

from ..datasets.photos import photos_under
from ..datasets.preparation import prepare_photos
from ..datasets.table import PairTable
from ..datasets.text_files import read_text
from ..encoders.cached import CachedEncoder
from ..errors import InputError
from ..retrieval.embedding import embed_table
from ..retrieval.vectors import PhotoVectors

# Within a workspace.
MODEL = Path("data/retrieval/model")
VECTORS = Path("data/retrieval/trained/vectors")
PREPARED = Path("data/prepared")


def embed_photos(folder: Path, images: list[str], recipe: dict[str, Any]) -> np.ndarray:
    table = prepare_photos(folder, images)
    return embed_table(table, CachedEncoder.as_recorded(recipe)).of(images)


def photo_gallery(
    folder: Path | None, workspace: Path, recipe: dict[str, Any]
) -> tuple[list[str], np.ndarray]:
    """Each photo's path and vector."""
    if folder:
        images = photos_under(folder)
        return [str(folder / image) for image in images], embed_photos(folder, images, recipe)
    photo_folder = workspace / _pairs(workspace, "--images").photo_folder
    if not (workspace / VECTORS).is_dir():
        raise InputError(f"{workspace / VECTORS} is missing. Run `dvc repro`, or give --images.")
    vectors = PhotoVectors.load(workspace / VECTORS)
    if vectors.recipe != recipe:
        raise InputError("The model reads other features than the workspace's. Give --images.")
    return [str(photo_folder / image) for image in vectors.images], vectors.of(vectors.images)


def caption_gallery(file: Path | None, workspace: Path) -> list[str]:
    """Each distinct caption."""
    if file is None:
        return list(_pairs(workspace, "--captions").pairs["caption"].unique())
    if not (lines := [line.strip() for line in read_text(file).split("\n") if line.strip()]):
        raise InputError(f"{file} holds no caption.")
    return list(dict.fromkeys(lines))


def _pairs(workspace: Path, option: str) -> PairTable:
    if not (workspace / PREPARED).is_dir():
        raise InputError(
            f"{workspace.resolve()} is no finished study. Give --workspace or {option}."
        )
    return PairTable.load(workspace / PREPARED)
