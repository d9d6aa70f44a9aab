"""The table of pairs that every later step reads, with the folder of its photos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ..files import read_record, read_table, write_record, write_table

PAIRS_FILE = "pairs.parquet"
SOURCE_FILE = "source.json"


@dataclass(frozen=True)
class PairTable:
    pairs: pd.DataFrame  # image, caption, split, sha256
    photo_folder: Path  # kept out of the table, so that moving the photos retrains nothing

    def only(self, split: str) -> "PairTable":
        rows = self.pairs[self.pairs["split"] == split]
        return PairTable(rows.reset_index(drop=True), self.photo_folder)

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
        write_record(folder / SOURCE_FILE, {"photo_folder": self.photo_folder.as_posix()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        photo_folder = Path(read_record(folder / SOURCE_FILE)["photo_folder"])
        return cls(read_table(folder / PAIRS_FILE), photo_folder)
