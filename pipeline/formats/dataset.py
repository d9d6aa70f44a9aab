"""An entry of `datasets` in params.yaml, and how its files are found under their usual names."""

from abc import abstractmethod
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from ..core.errors import InputError, bullet_list
from ..core.params import existing_root
from ..pairs.part import Part
from ..pairs.source import Source
from ..pairs.table import Place
from .records import Record

PHOTOS_TO_LOOK_FOR = 50


class Layout(Part):
    layout: str

    @abstractmethod
    def read(self, name: str, scratch: Path) -> Source:
        """`name` is the entry's key. Generated photos belong in `scratch`."""

    def read_test_set(self, name: str, scratch: Path) -> Source:
        """The pairs that test a model which was trained on other data."""
        return self.read(name, scratch).only("test")

    def draw_photos(self, scratch: Path) -> None:
        """Where they are generated."""


class FileLayout(Layout):
    root: str | None
    regions: str | None = None

    def place(self, name: str, photo_folder: Path) -> Place:
        root = existing_root(name, self.root)
        regions = root / Path(self.regions).expanduser() if self.regions else None
        return Place(photo_folder, regions, name)


def refuse_empty_captions(records: Sequence[Record]) -> None:
    if empty := [
        f"{record.origin}: the caption is empty" for record in records if not record.caption
    ]:
        raise InputError(f"{len(empty)} caption(s) cannot be read:{bullet_list(empty)}")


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
