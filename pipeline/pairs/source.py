"""Pairs as a file lists them, and their way into a table: each photo is decoded and hashed."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.errors import InputError, bullet_list
from ..core.files import read_record, read_table, row_last, write_record, write_table
from ..core.processes import prefetched
from ..core.progress import progress_bar
from .copies import SIDE, Miniatures, originals
from .decoding import Content, DestroyedError, cause_of
from .photos import UNREADABLE, UNSUPPORTED_SUFFIXES, digest_and_miniature, located, suffix_of
from .related import families
from .shard_files import shard_of
from .splits import check_split_size, splits_with_related_together
from .table import PAIRS_FILE, SOURCE_FILE, PairTable, Place
from .tar_files import LARGEST_PHOTO

SKIP_ADVICE = "To leave these out, add --skip-broken (skip_broken: true in params.yaml)."
AHEAD = 64  # photos that threads decode at once


class Pair(NamedTuple):
    image: str  # relative to the photo folder
    caption: str
    split: str
    origin: str  # for messages, such as "captions.txt, line 3"
    row: int  # its position among the file's pairs, broken ones included
    given: str = ""  # the split that the file gives. Where it differs, `split` was drawn
    group: str = ""


@dataclass(frozen=True)
class Source:
    pairs: Sequence[Pair]
    place: Place
    files: Sequence[Path] = ()  # the caption files and lists that were read
    notes: Sequence[str] = ()  # what was left out, for the user
    ids: Mapping[str, str] = field(default_factory=dict)  # each photo's number in the file
    domains: Mapping[str, str] = field(default_factory=dict)  # parts that are also scored alone
    skip_broken: bool | None = None  # None where the layout offers no such choice
    keep_copies_together: bool = False
    inspection: "Inspection | None" = None  # where reading the pairs has looked at the photos too

    def only(self, split: str) -> "Source":
        return replace(self, pairs=[pair for pair in self.pairs if pair.split == split])

    def check_splits(self, *splits: str) -> None:
        for split in splits:
            photos = {pair.image for pair in self.pairs if pair.split == split}
            check_split_size(split, len(photos), ", ".join(map(str, self.files[:5])))

    def photo_origins(self) -> dict[str, str]:
        """Each photo's name, with the first place that names it."""
        origins: dict[str, str] = {}
        for pair in self.pairs:
            origins.setdefault(pair.image, pair.origin)
        return origins

    def existing_photos(self) -> list[Path]:
        """Their files or shards, or one error for all that are missing."""
        paths = ((self.place.photo_folder / n, at) for n, at in self.photo_origins().items())
        photos = {Path(shard_of(path) or path): at for path, at in paths}
        if missing := [f"{path} ({at})" for path, at in photos.items() if not path.is_file()]:
            raise InputError(f"{len(missing)} photo(s) are missing:{bullet_list(missing)}")
        return list(photos)

    def save(self, folder: Path) -> None:
        """Without any path of this machine, so that the bytes are the same on another."""
        pairs = pd.DataFrame(self.pairs, columns=Pair._fields)
        if self.files:
            parts = os.path.commonprefix([file.parent.parts for file in self.files])  # noqa: RUF071
            pairs["origin"] = pairs["origin"].str.removeprefix(f"{Path(*parts)}{os.sep}")
        write_table(folder / PAIRS_FILE, pairs)
        apart = ("pairs", "place", "files", "inspection")
        others = {key: value for key, value in vars(self).items() if key not in apart}
        write_record(folder / SOURCE_FILE, {"place": self.place.record(), **others})

    @classmethod
    def load(cls, folder: Path) -> Self:
        record, table = read_record(folder / SOURCE_FILE), read_table(folder / PAIRS_FILE)
        pairs = list(map(Pair, *(table[name].tolist() for name in Pair._fields)))
        return cls(pairs, Place.of_record(record.pop("place")), **record)


class Inspection(NamedTuple):
    digests: dict[str, str]  # the key in the store of each photo that opens
    miniatures: Miniatures
    causes: dict[str, str]  # why each of the others does not
    destroyed: set[str]  # those of the others whose pixels are lost, for any program

    def add(self, name: str, check: "PhotoCheck") -> None:
        if check.cause:
            self.causes[name] = check.cause
            if check.destroyed:
                self.destroyed.add(name)
        else:
            self.digests[name] = check.digest
            pixels = np.frombuffer(check.miniature, np.uint8).reshape(SIDE, SIDE, 3)
            self.miniatures.add(name, pixels)

    def broken(self, source: Source) -> list[str]:
        folder, origins = source.place.photo_folder, source.photo_origins()
        listed = self.causes.keys() & origins.keys()
        return sorted(f"{folder / name} ({origins[name]}): {self.causes[name]}" for name in listed)


class PhotoCheck(NamedTuple):
    """At one photo: its hash and miniature, or else the cause."""

    digest: str = ""
    miniature: bytes = b""
    cause: str = ""
    destroyed: bool = False  # its pixels are lost, for any program


def check_photo(photo: Content, name: str) -> PhotoCheck:
    try:
        if isinstance(photo := located(photo), Path) and photo.stat().st_size > LARGEST_PHOTO:
            return PhotoCheck(cause="larger than the limit of 1 GiB")
        digest, miniature = digest_and_miniature(photo, SIDE)
        return PhotoCheck(digest, miniature.tobytes())
    except DestroyedError as error:
        return PhotoCheck(cause=str(error), destroyed=True)
    except (UNREADABLE, MemoryError) as error:
        advice = ". Convert it to JPEG" if suffix_of(name) in UNSUPPORTED_SUFFIXES else ""
        return PhotoCheck(cause=cause_of(error) + advice)


def inspect_photos(source: Source) -> Inspection:
    if source.inspection:
        return source.inspection
    found, images = Inspection({}, Miniatures(), {}, set()), source.photo_origins()
    with ThreadPoolExecutor() as pool, progress_bar("Checking photos", len(images), "photo") as bar:
        checks = prefetched(
            lambda n: check_photo(source.place.photo_folder / n, n), images, pool, AHEAD
        )
        for image, check in zip(images, checks, strict=True):
            found.add(image, check)
            bar.update()
    return found


def prepare_pairs(source: Source, inspection: Inspection | None = None) -> PairTable:
    found = inspection or inspect_photos(source)
    if found.causes and not (source.skip_broken and found.digests):
        advice = f"\n{SKIP_ADVICE}" if source.skip_broken is False else ""
        broken = found.broken(source)
        raise InputError(
            f"{len(broken)} photo(s) cannot be read:{bullet_list(broken, len(broken))}{advice}"
        )
    return usable_pairs(source, found)


def usable_pairs(source: Source, found: Inspection) -> PairTable:
    """Those whose photos open."""
    whole = [pair for pair in source.pairs if pair.image in found.digests]
    notes = [*source.notes]
    if found.causes:
        skipped = len(source.pairs) - len(whole)
        notes.append(f"Skipped {skipped} pair(s) for {len(found.causes)} broken photo(s).")
    # Column by column, and only those in use, since a million pairs take much memory.
    for_splits = ["given", "group"] if source.keep_copies_together else []
    columns = ["image", "caption", "split", "row", *for_splits]
    pairs = pd.DataFrame({name: pd.Series(map(attrgetter(name), whole)) for name in columns})
    of_photo = {"sha256": found.digests, "id": source.ids, "domain": source.domains}
    for name, values in of_photo.items():
        if values or name == "sha256":
            pairs[name] = pairs["image"].map(values)
    in_order = {pair.image: found.digests[pair.image] for pair in whole}
    original_of = originals(found.miniatures, in_order, source.place.photo_folder)
    original = pairs["image"].map(original_of).astype("str")
    pairs["duplicate_of"] = original.where(original != pairs["image"])
    if source.keep_copies_together and whole:
        splits = splits_with_related_together(pairs, families(pairs))
        if moved := pairs["image"][splits != pairs["split"]].nunique():
            notes.append(f"Moved {moved} photo(s) to keep copies and related photos in one split.")
        pairs["split"] = splits
    pairs = row_last(pairs.drop(columns=for_splits))
    pa.default_memory_pool().release_unused()  # where Python's own objects could not reuse it
    return PairTable(pairs, source.place, notes)


def with_origins(table: PairTable, source: Source) -> PairTable:
    """With each pair's `group`, and the split that the file has `given` it."""
    told = pd.DataFrame(source.pairs, columns=Pair._fields)[["row", "given", "group"]]
    return replace(table, pairs=table.pairs.merge(told, on="row", how="left"))


def prepare_photos(folder: Path, images: Sequence[str]) -> PairTable:
    """For photos that have no captions."""
    pairs = [Pair(image, "", "test", "as given", row) for row, image in enumerate(images)]
    source = Source(pairs, Place(folder))
    source.existing_photos()
    return prepare_pairs(source)
