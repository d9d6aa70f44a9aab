"""A folder: Hugging Face's metadata files, or a caption file beside each photo."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from ..core.errors import InputError
from ..core.files import atomic_folder
from ..core.progress import progress_bar
from ..pairs.photos import files_under, suffix_of
from ..pairs.tar_files import MOST_LINKS
from .json_rows import read_json_beside
from .photo_names import NameIndex, PhotoIndex, plain_number
from .records import Document, Hints, RevisionQueue, joined_cells
from .sidecars import SIDECAR_SUFFIXES, find_sidecars, note_on, read_sidecar

METADATA_FILES = ["metadata.jsonl", "metadata.csv", "metadata.parquet"]


def read_folder(
    folder: Path, hints: Hints, read_file: Callable[[Path, Hints], Document]
) -> Document:
    photos = hints.photos or PhotoIndex(folder)
    holds_the_photos = photos.folder.resolve() == folder.resolve()
    files = photos.files if holds_the_photos else files_under(folder)
    sidecars, notes = find_sidecars(files, photos.photos)
    metadata = [name for name in files if PurePosixPath(name).name in METADATA_FILES]
    chosen = _one_for_each_folder(metadata)
    if "." in chosen:
        chosen = {".": chosen["."]}
    elif sidecars:
        chosen = {}
    elif not chosen:
        sidecars, notes = find_sidecars(files, photos.photos, [".json"])

    if chosen:
        parts = {
            name: _within(at, read_file(folder / name, hints), photos)
            for at, name in chosen.items()
        }
        unread = [*(name for name in metadata if name not in parts), *sidecars.values()]
        notes = note_on(unread, f"file(s) beside {', '.join(islice(parts, 3))} were not read")
        written = list(parts.items())
    else:
        written = [(name, _beside(folder / name, own, hints)) for own, name in sidecars.items()]
        notes += note_on(metadata, "file(s) beside the photos' text files were not read")
    if not written:
        raise InputError(
            f"{folder} holds no captions: no {METADATA_FILES[0]} or the like, and no "
            f"{' or '.join(SIDECAR_SUFFIXES)} file with a photo's name."
        )

    def write(output: Path, queue: RevisionQueue) -> None:
        _write_copy(
            folder, written, not chosen, photos if holds_the_photos else None, output, queue
        )

    documents = [document for _, document in written]
    return Document(
        [record for document in documents for record in document.records],
        [*dict.fromkeys(file for document in documents for file in document.files)],
        write,
        [*(note for document in documents for note in document.notes), *notes],
        [problem for document in documents for problem in document.problems],
        columns=[*dict.fromkeys(name for document in documents for name in document.columns)],
        other_cells=joined_cells([(len(own.records), own.other_cells) for own in documents]),
        side_files=[folder / name for name in metadata],
    )


def _beside(file: Path, photo: str, hints: Hints) -> Document:
    is_json = suffix_of(file.name) == ".json"
    return read_json_beside(file, photo, hints) if is_json else read_sidecar(file, photo)


def _one_for_each_folder(metadata: Sequence[str]) -> dict[str, str]:
    paths = sorted(map(PurePosixPath, metadata), key=lambda p: -METADATA_FILES.index(p.name))
    return dict(sorted({str(path.parent): str(path) for path in paths}.items()))


def _within(subfolder: str, document: Document, photos: PhotoIndex) -> Document:
    """A metadata file names its photos from its own folder."""
    if subfolder == ".":
        return document
    inside = (record._replace(image=f"{subfolder}/{record.image}") for record in document.records)
    records = [
        old if photos.holds(old.image) and not photos.holds(new.image) else new
        for old, new in zip(document.records, inside, strict=True)
    ]
    return replace(document, records=records)


def _write_copy(
    folder: Path,
    parts: Sequence[tuple[str, Document]],
    are_sidecars: bool,
    photos: PhotoIndex | None,
    output: Path,
    queue: RevisionQueue,
) -> None:
    """Everything in `folder`, but for the photos that have lost all their captions."""
    revisions = [list(islice(queue, len(document.records))) for _, document in parts]
    staying = [[n for n, texts in enumerate(own) if texts is None or texts] for own in revisions]
    changed = {
        name
        for (name, _), own in zip(parts, revisions, strict=True)
        if any(texts is not None for texts in own)
    }
    gone = _photos_gone([document for _, document in parts], staying, photos) if photos else set()
    readers = Counter(name for name, _ in parts)
    copier = _FolderCopy(folder, output, changed | gone)
    with atomic_folder(output) as copy:
        copier.copy_untouched(copy)
        for (name, document), own, rows in zip(parts, revisions, staying, strict=True):
            if name in changed and (rows or not are_sidecars):
                # dog.jpg and dog.png may share dog.txt, which must then become a file for each.
                is_shared = readers[name] > 1
                target = f"{document.records[0].image}{suffix_of(name)}" if is_shared else name
                document.write(copy / target, iter(own))
        copier.copy_modes(copy)


def _photos_gone(
    documents: Sequence[Document], staying: Sequence[list[int]], photos: PhotoIndex
) -> set[str]:
    """Those that no kept row names, in any of its columns."""
    found = photos.match(r.image for document in documents for r in document.records).found
    kept = (
        d.records[row].image for d, rows in zip(documents, staying, strict=True) for row in rows
    )
    gone = set(found.values()) - {found.get(name) for name in kept}
    if not gone:
        return gone
    cells = (d.other_cells(rows).values() for d, rows in zip(documents, staying, strict=True))
    names = {name for rows in cells for row in rows for name in _possible_names(row.values())}
    index = NameIndex(sorted(gone))
    named = {photo for name in names for photo in index.fitting(name)}
    return {photo for photo in gone - named if photos.holds(photo)}


def _possible_names(cells: Iterable[str]) -> Iterable[str]:
    """A cell may be a name, or a list of them. A bare number is more likely a size or a count."""
    parts = (part for cell in cells for part in (cell, *re.split(r"""["',;|\[\]]""", cell)))
    return (name for name in map(str.strip, parts) if name and not plain_number(name))


class _FolderCopy:
    """With its hidden files, links and modes, less some files."""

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
