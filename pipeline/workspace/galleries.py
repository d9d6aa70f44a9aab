"""What `simicl search` looks through: a workspace's pairs, or the user's own files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import InputError, bullet_list
from ..core.files import DigestCache, read_table, text_digest
from ..core.progress import tell
from ..core.store_folder import mark_used, store_root
from ..core.workspace_paths import PREPARED, RETRIEVAL_VECTORS
from ..encoders.cached import CachedEncoder, same_encoding
from ..encoders.checkpoints import DIGESTS
from ..formats.records import read_lines
from ..pairs.photos import Photo, photo_digest
from ..pairs.source import Pair, Source, inspect_photos, prepare_photos
from ..pairs.table import PAIRS_FILE, PairTable, Place
from ..retrieval.collection import PhotoVectors


class Gallery(NamedTuple):
    folder: Path
    names: list[str]  # within the folder
    vectors: np.ndarray


def embed_photos(paths: Sequence[Path], encoder: CachedEncoder) -> np.ndarray:
    """Each must open."""
    return encoder.photos.get(prepare_photos(Path(), list(map(str, paths))).photos(), "pooled")


def folder_gallery(folder: Path, images: Sequence[str], encoder: CachedEncoder) -> Gallery:
    """Only files that are new or have changed are opened."""
    paths = {name: f"{folder}{os.sep}{name}" for name in images}  # a Path each would take a second
    causes = {name: "may not be read" for name in images if not os.access(paths[name], os.R_OK)}
    readable = [name for name in images if name not in causes]
    index = store_root() / DIGESTS / f"{text_digest(f'keys 2 of {folder.resolve()}')[:32]}.json"
    digests = DigestCache(index, photo_digest)
    keys = digests.of(paths[name] for name in readable)
    with suppress(OSError):  # as in a store that may only be read
        digests.save()
    mark_used(index)

    photos = [Photo(name, key, folder) for name, key in zip(readable, keys, strict=True)]
    if new := encoder.photos.missing(photos):
        pairs = [Pair(str(photo.name), "", "", "", row) for row, photo in enumerate(new)]
        found = inspect_photos(Source(pairs, Place(folder))).causes
        broken = {photo.sha256: found[str(photo.name)] for photo in new if photo.name in found}
        causes |= {
            str(photo.name): broken[photo.sha256] for photo in photos if photo.sha256 in broken
        }
        photos = [photo for photo in photos if photo.sha256 not in broken]
    problems = bullet_list([f"{folder / name}: {cause}" for name, cause in sorted(causes.items())])
    if not photos:
        raise InputError(f"No photo in {folder} can be read:{problems}")
    if causes:
        tell(f"Warning: passing over {len(causes)} photo(s) that cannot be read:{problems}")
    return Gallery(folder, [str(p.name) for p in photos], encoder.photos.get(photos, "pooled"))


def workspace_gallery(workspace: Path, recipe: dict[str, Any]) -> Gallery:
    prepared = _prepared(workspace, "--images")
    try:
        photo_folder = PairTable.load(prepared, workspace).photo_folder
    except InputError as error:  # the search itself needs no photo
        tell(f"The photos are named from their own folder. {error}")
        photo_folder = Path()
    if not (folder := workspace / RETRIEVAL_VECTORS).is_dir():
        raise InputError(f"{folder} is missing. Run `dvc repro`, or give --images.")
    vectors = PhotoVectors.load(folder)
    if not same_encoding(vectors.recipe, recipe):
        raise InputError("The model reads other features than the workspace's. Give --images.")
    return Gallery(photo_folder, vectors.images.tolist(), np.array(vectors.pooled, np.float32))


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
