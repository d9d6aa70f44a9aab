"""The table of pairs that every later step reads, with the folder of its photos."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import pandas as pd

from ..files import read_record, read_table, write_record, write_table

PAIRS_FILE = "pairs.parquet"
SOURCE_FILE = "source.json"


@dataclass(frozen=True)
class PairTable:
    pairs: pd.DataFrame  # image, caption, split, sha256, and perhaps id and domain
    photo_folder: Path  # kept out of the table, so that moving the photos retrains nothing
    regions: Path | None = None  # bottom-up features

    def only(self, split: str) -> "PairTable":
        rows = self.pairs[self.pairs["split"] == split]
        return replace(self, pairs=rows.reset_index(drop=True))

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
        write_record(folder / SOURCE_FILE, {key: at.as_posix() for key, at in paths.items() if at})

    @classmethod
    def load(cls, folder: Path) -> Self:
        paths = {key: Path(at) for key, at in read_record(folder / SOURCE_FILE).items()}
        return cls(read_table(folder / PAIRS_FILE), paths["photo_folder"], paths.get("regions"))
