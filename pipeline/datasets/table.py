"""The table of pairs that every later step reads, with the folder of its photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from ..files import read_record, read_table, write_record, write_table
from .source import FEWEST_PHOTOS, check_split_size

PAIRS_FILE = "pairs.parquet"
SOURCE_FILE = "source.json"


@dataclass(frozen=True)
class PairTable:
    pairs: pd.DataFrame  # image, caption, split, sha256, and perhaps id and domain
    photo_folder: Path  # kept out of the table, so that moving the photos retrains nothing
    regions: Path | None = None  # bottom-up features
    notes: Sequence[str] = ()  # what was left out, for the user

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

    def paths_by_digest(self) -> dict[str, Path]:
        photos = self.pairs.drop_duplicates("sha256")
        paths = (self.photo_folder / image for image in photos["image"])
        return dict(zip(photos["sha256"], paths, strict=True))

    def captions_by_image(self) -> dict[str, list[str]]:
        captions: dict[str, list[str]] = {}
        for image, caption in zip(self.pairs["image"], self.pairs["caption"], strict=True):
            captions.setdefault(image, []).append(caption)
        return captions

    def save(self, folder: Path) -> None:
        write_table(folder / PAIRS_FILE, self.pairs)
        paths = {"photo_folder": self.photo_folder, "regions": self.regions}
        record = {key: path.as_posix() for key, path in paths.items() if path}
        write_record(folder / SOURCE_FILE, {**record, "notes": list(self.notes)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = read_record(folder / SOURCE_FILE)
        regions = Path(record["regions"]) if "regions" in record else None
        pairs = read_table(folder / PAIRS_FILE)
        return cls(pairs, Path(record["photo_folder"]), regions, record.get("notes", ()))
