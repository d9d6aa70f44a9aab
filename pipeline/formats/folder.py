"""A folder: Hugging Face's metadata files, or a text file for each photo, a caption a line."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from ..core.errors import InputError
from ..core.files import atomic_folder, write_text
from ..core.progress import progress_bar
from ..pairs.photos import files_under, suffix_of
from .photo_names import PhotoIndex, composed
from .records import Document, Hints, Record, RevisionQueue, in_place_of, on_one_line, read_lines

METADATA_FILES = ["metadata.jsonl", "metadata.csv", "metadata.parquet"]
SIDECAR_SUFFIXES = [".txt", ".caption"]  # of several, the first is read
NAMES_IN_A_NOTE = 5


def read_folder(
    folder: Path, hints: Hints, read_file: Callable[[Path, Hints], Document]
) -> Document:
    photos = hints.photos or PhotoIndex(folder)
    holds_the_photos = photos.folder.resolve() == folder.resolve()
    files = photos.files if holds_the_photos else files_under(folder)
    sidecars, notes = _find_sidecars(files, photos.photos)
    metadata = [name for name in files if PurePosixPath(name).name in METADATA_FILES]
    chosen = _one_for_each_folder(metadata)
    if "." in chosen:
        chosen = {".": chosen["."]}
    elif sidecars:
        chosen = {}

    if chosen:
        parts = {
            name: _within(at, read_file(folder / name, hints), photos)
            for at, name in chosen.items()
        }
        unread = [*(name for name in metadata if name not in parts), *sidecars.values()]
        notes = _note(unread, f"file(s) beside {', '.join(islice(parts, 3))} were not read")
        written = list(parts.items())
    else:
        written = [(name, _read_sidecar(folder / name, photo)) for photo, name in sidecars.items()]
        notes += _note(metadata, "file(s) beside the photos' text files were not read")
    if not written:
        raise InputError(
            f"{folder} holds no captions: no {METADATA_FILES[0]} or the like, and no "
            f"{' or '.join(SIDECAR_SUFFIXES)} file with a photo's name."
        )

    def write(output: Path, queue: RevisionQueue) -> None:
        _write_copy(folder, files, written, photos if holds_the_photos else None, output, queue)

    documents = [document for _, document in written]
    return Document(
        [record for document in documents for record in document.records],
        [*dict.fromkeys(file for document in documents for file in document.files)],
        write,
        [*(note for document in documents for note in document.notes), *notes],
    )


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


def _find_sidecars(files: Sequence[str], photos: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each photo's file (dog.jpg.txt or dog.txt, in the same place), and notes on the others."""
    texts = [name for name in files if suffix_of(name) in SIDECAR_SUFFIXES]
    texts.sort(key=lambda name: SIDECAR_SUFFIXES.index(suffix_of(name)))
    stems = {composed(stem) for photo in photos for stem in (photo, _stem(photo))}
    exact, any_case = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name in texts:
        # Letter case counts where it tells photos apart.
        stem = composed(_stem(name))
        (exact[stem] if stem in stems else any_case[stem.casefold()]).append(name)

    sidecars, claimed, doubles = {}, set(), Counter[tuple[str, ...]]()
    for photo in photos:
        own_stems = [composed(photo), composed(_stem(photo))]
        own = [name for stem in own_stems for name in exact.get(stem, [])]
        own = own or [name for stem in own_stems for name in any_case.get(stem.casefold(), [])]
        own.sort(key=lambda name: SIDECAR_SUFFIXES.index(suffix_of(name)))
        if own:
            sidecars[photo] = own[0]
            claimed.update(own)
        if own[1:]:
            doubles[tuple(composed(name)[len(own_stems[1]) :] for name in own)] += 1
    notes = [
        f"{count} photo(s) have both {' and '.join(endings)} files, and only {endings[0]} was read."
        for endings, count in doubles.items()
    ]
    orphans = [name for name in texts if name not in claimed]
    return sidecars, notes + _note(orphans, "caption file(s) have no photo, and were not read")


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def _note(names: Sequence[str], what: str) -> list[str]:
    more = ", ..." if names[NAMES_IN_A_NOTE:] else "."
    return [f"{len(names)} {what}: {', '.join(names[:NAMES_IN_A_NOTE])}{more}"] if names else []


def _read_sidecar(file: Path, photo: str) -> Document:
    mark, lines = read_lines(file)

    def write(output: Path, queue: RevisionQueue) -> None:
        def revised(line: str) -> str:
            revision = next(queue)
            if revision is None:
                return line
            return in_place_of(line, [*map(on_one_line, revision)], "".join(lines[:1]))

        parts = [revised(line) if line.strip() else line for line in lines]
        write_text(output, mark + ("".join(parts) if records else revised("\n")))

    records = [
        Record(photo, line.strip(), f"{file}, line {number}")
        for number, line in enumerate(lines, start=1)
        if line.strip()
    ]
    return Document(records or [Record(photo, "", str(file))], [file], write)


def _write_copy(
    folder: Path,
    files: Sequence[str],
    parts: Sequence[tuple[str, Document]],
    photos: PhotoIndex | None,
    output: Path,
    queue: RevisionQueue,
) -> None:
    """Everything in `folder`, but for the photos that have lost all their captions."""
    readers = Counter(name for name, _ in parts)
    with atomic_folder(output) as copy:
        listed, kept = set[str](), set[str]()
        for name, document in parts:
            revisions = [next(queue) for _ in document.records]
            left = {
                r.image
                for r, own in zip(document.records, revisions, strict=True)
                if own is None or own
            }
            listed |= {record.image for record in document.records}
            kept |= left
            if left or suffix_of(name) not in SIDECAR_SUFFIXES:
                # dog.jpg and dog.png may share dog.txt, which must then become a file for each.
                is_shared = readers[name] > 1
                target = f"{document.records[0].image}{suffix_of(name)}" if is_shared else name
                document.write(copy / target, iter(revisions))
        found = photos.match(listed).found if photos else {}
        gone = set(found.values()) - {found[name] for name in kept if name in found}
        others = [name for name in files if name not in gone and name not in readers]
        with progress_bar("Copying photos", len(others), "file") as bar:
            for name in others:
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(folder / name, copy / name)
                bar.update()
