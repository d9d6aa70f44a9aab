"""A curriculum on disk: all that training needs to know of a method."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ..files import read_record, read_table, write_record, write_table

BUCKETS_FILE = "buckets.parquet"
SUMMARY_FILE = "curriculum.json"


@dataclass(frozen=True)
class Curriculum:
    pairs: pd.DataFrame  # the table of scores, and `bucket`
    pacing: str

    def summary(self) -> pd.DataFrame:
        scores = self.pairs.groupby("bucket").agg(
            pairs=("image", "size"),
            photos=("image", "nunique"),
            lowest_score=("score", "min"),
            highest_score=("score", "max"),
        )
        return scores.reset_index()

    def save(self, folder: Path) -> None:
        write_table(folder / BUCKETS_FILE, self.pairs)
        buckets = self.summary().to_dict("records")
        write_record(folder / SUMMARY_FILE, {"pacing": self.pacing, "buckets": buckets})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_table(folder / BUCKETS_FILE), read_record(folder / SUMMARY_FILE)["pacing"])
