"""A copy of a folder with its hidden files, links and modes, less some files."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ..core.progress import progress_bar

MOST_LINKS = 40  # in a row, as on Linux


class FolderCopy:
    def __init__(self, source: Path, output: Path, touched: Collection[str]) -> None:
        """`touched` names the files that go or change. `output` is where the copy will end up."""
        self._source, self._output, self._touched = source.resolve(), output.resolve(), touched
        self._places = {_place(self._source / name) for name in touched}
        # A linked folder in which something changes becomes a real one, and the original is spared.
        self._opened = {str(parent) for name in touched for parent in PurePosixPath(name).parents}
        self._folders: list[str] = []

    def copy_untouched(self, copy: Path) -> None:
        names, waiting = [], ["."]
        while waiting:
            self._folders.append(folder := waiting.pop())
            for path in (self._source / folder).iterdir():
                name = path.relative_to(self._source).as_posix()
                if path.is_dir() and (name in self._opened or not path.is_symlink()):
                    waiting += [] if copy.resolve().is_relative_to(path.resolve()) else [name]
                elif name not in self._touched and (path.is_symlink() or path.is_file()):
                    names.append(name)
        for folder in self._folders:
            (copy / folder).mkdir(mode=0o700, exist_ok=True)
        with progress_bar("Copying photos", len(names), "file") as bar:
            for name in names:
                if (path := self._source / name).is_symlink() and not self._is_broken_by_us(path):
                    (copy / name).symlink_to(self._link_text(name))
                else:
                    shutil.copy2(path, copy / name)
                bar.update()

    def copy_modes(self, copy: Path) -> None:
        """Last, since a folder may be read-only."""
        for name in (*self._touched, *reversed(self._folders)):
            if (copy / name).exists():
                shutil.copymode(self._source / name, copy / name)

    def _is_broken_by_us(self, link: Path) -> bool:
        """Whether it leads to or through a file that goes or changes."""
        for _ in range(MOST_LINKS):
            if not link.is_symlink():
                break
            if (link := _place(link.parent / link.readlink())) in self._places:
                return True
        return False

    def _link_text(self, name: str) -> Path:
        """As it was, unless that would lead somewhere else from the copy."""
        text = (link := self._source / name).readlink()
        if text.is_absolute():
            return text
        parent = (self._output / name).parent
        as_spelt = Path(os.path.normpath(link.parent / text))
        stays_inside = not os.path.normpath(Path(name).parent / text).startswith("..")
        if stays_inside and _place(as_spelt) == _place(link.parent / text):
            return text
        return Path(os.path.relpath(_place(link.parent / text), parent))


def _place(path: Path) -> Path:
    """Where the name itself lies, which may be a link."""
    return Path(os.path.normpath(Path(os.path.realpath(path.parent), path.name)))
