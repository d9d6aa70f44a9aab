"""A folder: Hugging Face's metadata files, or a caption file beside each photo."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from ..core.errors import InputError
from ..core.files import atomic_folder
from ..pairs.photos import files_under, suffix_of
from .folder_copy import FolderCopy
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
    readers, copier = Counter(name for name, _ in parts), FolderCopy(folder, output, changed | gone)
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
