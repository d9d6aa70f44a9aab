"""What `simicl search` looks through: a workspace's pairs, or the user's own files."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import read_table
from ..core.progress import tell
from ..encoders.cached import CachedEncoder, same_encoding
from ..formats.records import read_lines
from ..pairs.photos import photos_under
from ..pairs.source import prepare_photos
from ..pairs.table import PAIRS_FILE, PairTable
from ..retrieval.collection import PhotoVectors, embed_table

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
    prepared = _prepared(workspace, "--images")
    try:
        photo_folder = PairTable.load(prepared, workspace).photo_folder
    except InputError as error:  # the search itself needs no photo
        tell(f"The photos are named from their own folder. {error}")
        photo_folder = Path()
    if not (workspace / VECTORS).is_dir():
        raise InputError(f"{workspace / VECTORS} is missing. Run `dvc repro`, or give --images.")
    vectors = PhotoVectors.load(workspace / VECTORS)
    if not same_encoding(vectors.recipe, recipe):
        raise InputError("The model reads other features than the workspace's. Give --images.")
    return [str(photo_folder / image) for image in vectors.images], vectors.of(vectors.images)


def caption_gallery(file: Path | None, workspace: Path) -> list[str]:
    """Each distinct caption."""
    if file is None:
        return list(read_table(_prepared(workspace, "--captions") / PAIRS_FILE)["caption"].unique())
    if not (lines := [line.strip() for line in read_lines(file)[1] if line.strip()]):
        raise InputError(f"{file} holds no caption.")
    return list(dict.fromkeys(lines))


def _prepared(workspace: Path, option: str) -> Path:
    if not (workspace / PREPARED).is_dir():
        raise InputError(
            f"{workspace.resolve()} is no finished study. Give --workspace or {option}."
        )
    return workspace / PREPARED
