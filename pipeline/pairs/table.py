"""The table of pairs that every later step reads, with the folder of its photos."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..core.files import read_record, read_table, row_last, write_record, write_table
from ..core.params import dataset_root
from .photos import Photo
from .splits import FEWEST_PHOTOS, check_split_size

PAIRS_FILE = "pairs.parquet"
SOURCE_FILE = "source.json"


def original_of(pairs: pd.DataFrame) -> pd.Series:
    """The same name for all the copies of a photo."""
    return pairs["duplicate_of"].fillna(pairs["image"])


@dataclass(frozen=True)
class Place:
    """Where a data set's photos are. A saved one holds no path of this machine."""

    photo_folder: Path
    regions: Path | None = None  # bottom-up features
    dataset: str | None = None  # the key of `datasets` whose root these lie in

    def record(self) -> dict[str, str]:
        if self.dataset is None:
            paths = {"photo_folder": self.photo_folder, "regions": self.regions}
            return {key: path.as_posix() for key, path in paths.items() if path}
        root, record = dataset_root(self.dataset), {"dataset": self.dataset}
        for key, path in (("photos", self.photo_folder), ("regions", self.regions)):
            if path and path.is_relative_to(root):
                record[key] = path.relative_to(root).as_posix()
            elif path:
                record[key] = Path(os.path.relpath(path.resolve(), root.resolve())).as_posix()
        return record

    @classmethod
    def of_record(cls, record: Mapping[str, Any], workspace: Path = Path()) -> Self:
        name = record.get("dataset")
        root = dataset_root(name, workspace) if name else workspace
        regions = root / record["regions"] if "regions" in record else None
        return cls(root / record["photos" if name else "photo_folder"], regions, name)


@dataclass(frozen=True)
class PairTable:
    pairs: pd.DataFrame  # image, caption, split, sha256, perhaps id and domain, duplicate_of, row
    place: Place  # kept out of the table, so that moving the photos retrains nothing
    notes: Sequence[str] = ()  # what was left out, for the user

    @property
    def photo_folder(self) -> Path:
        return self.place.photo_folder

    def only(self, split: str) -> "PairTable":
        rows = self.pairs[self.pairs["split"] == split]
        return replace(self, pairs=rows.reset_index(drop=True))

    def share(self, part: int, parts: int) -> "PairTable":
        """The pairs of every `parts`-th photo."""
        return replace(self, pairs=self.pairs[self.pairs["sha256"].factorize()[0] % parts == part])

    def check_splits(self, where: object) -> None:
        for split in FEWEST_PHOTOS:
            check_split_size(split, self.only(split).pairs["image"].nunique(), where)

    def by_domain(self) -> dict[str, "PairTable"]:
        if "domain" not in self.pairs:
            return {}
        groups = self.pairs.groupby("domain")
        return {str(domain): replace(self, pairs=rows) for domain, rows in groups}

    def photos(self) -> list[Photo]:
        """Each pair's. Identical files are one photo."""
        first = self.pairs.drop_duplicates("sha256")
        columns = zip(first["sha256"], first["image"], strict=True)
        photos = {digest: Photo(image, digest, self.photo_folder) for digest, image in columns}
        return [photos[digest] for digest in self.pairs["sha256"].tolist()]

    def images(self) -> list[str]:
        return self.pairs["image"].drop_duplicates().tolist()

    def photos_with(self, columns: pd.DataFrame) -> pd.DataFrame:
        """A row for each `image`: its `path`, its `references`, and its first pair's `columns`."""
        first = self.one_pair_a_photo().pairs[["row", "image"]]
        folder, references = self.photo_folder.absolute(), self.captions_by_image()
        others = columns.set_index("row").reindex(first["row"]).reset_index(drop=True)
        return others.assign(
            image=first["image"],
            path=[str(folder / image) for image in references],
            references=pd.Series([*references.values()]),
        )

    def captions(self) -> list[str]:
        return self.pairs["caption"].tolist()

    def one_pair_a_photo(self) -> "PairTable":
        return replace(self, pairs=self.pairs.drop_duplicates("image").reset_index(drop=True))

    def captions_by_image(self) -> dict[str, list[str]]:
        captions: dict[str, list[str]] = {}
        for image, caption in zip(self.pairs["image"], self.pairs["caption"], strict=True):
            captions.setdefault(image, []).append(caption)
        return captions

    def save(self, folder: Path) -> None:
        write_table(folder / PAIRS_FILE, row_last(self.pairs))
        write_record(folder / SOURCE_FILE, self.place.record() | {"notes": list(self.notes)})

    @classmethod
    def load(cls, folder: Path, workspace: Path = Path()) -> Self:
        record = read_record(folder / SOURCE_FILE)
        place = Place.of_record(record, workspace)
        return cls(read_table(folder / PAIRS_FILE), place, record.get("notes", ()))
