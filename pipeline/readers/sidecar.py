"""A .txt file beside each photo, with one caption a line."""

from collections.abc import Iterator
from pathlib import Path

from ..datasets.photos import photos_under
from ..datasets.text_files import read_text
from .records import Record


def sidecar_files(folder: Path, photo_folder: Path) -> dict[str, Path]:
    """Each photo's file: dog.txt or dog.jpg.txt, in the same place under `folder`."""
    files = folder.rglob("*.[tT][xX][tT]")
    by_name = {file.relative_to(folder).as_posix()[:-4].casefold(): file for file in sorted(files)}
    found = {}
    for photo in photos_under(photo_folder):
        if file := by_name.get(photo.casefold()) or by_name.get(
            photo.casefold().rpartition(".")[0]
        ):
            found[photo] = file
    return found


def read_sidecars(files: dict[str, Path]) -> Iterator[Record]:
    for photo, file in files.items():
        lines = enumerate(read_text(file).split("\n"), start=1)
        captions = [
            (line.strip(), f"{file}, line {number}") for number, line in lines if line.strip()
        ]
        yield from (Record(photo, *caption) for caption in captions or [("", str(file))])
