"""Find a data set's files and photos under their usual names."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from ..errors import InputError

PHOTOS_TO_LOOK_FOR = 50


def children(folder: Path, pattern: str) -> list[Path]:
    """Those that match in any letter case."""
    found = sorted(folder.glob("[!.]*"))
    return [child for child in found if fnmatch(child.name.lower(), pattern.lower())]


def named_file(root: Path, file: str, key: str) -> Path:
    path = root / Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{key}: there is no file {path}.")
    return path


def only_file(files: Sequence[Path], root: Path, wanted: str, key: str) -> Path:
    if len(files) != 1:
        found = ", ".join(file.name for file in files) or "none"
        raise InputError(f"{root} must hold one {wanted}, but holds {found}. Name it in {key}.")
    return files[0]


def photo_folder(root: Path, usual: Sequence[str], photos: Sequence[str]) -> Path | None:
    """Whichever of `root` and its `usual` folders, two deep, holds most of the first photos."""
    folders = level = [root]
    for _ in range(2):
        level = [child for folder in level for name in usual for child in children(folder, name)]
        folders = [*folders, *level]
    held = {
        folder: sum((folder / photo).is_file() for photo in photos[:PHOTOS_TO_LOOK_FOR])
        for folder in folders
    }
    best = max(held, key=held.__getitem__)
    return best if held[best] else None
