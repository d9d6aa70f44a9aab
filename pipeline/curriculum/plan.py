"""A curriculum on disk: all that training needs to know of a method."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ..core.files import read_record, read_table, row_last, write_record, write_table
from .pacing import BabyStep, FixedStep, Pacing

BUCKETS_FILE = "buckets.parquet"
SUMMARY_FILE = "curriculum.json"


@dataclass(frozen=True)
class Curriculum:
    pairs: pd.DataFrame  # the table of scores, `bucket`, and perhaps `level` or `moved_to`
    pacing: str = "baby-step"
    steps: int | None = None  # until the last merge, where validation does not decide that

    def training_pairs(self) -> pd.DataFrame:
        """With each caption beside the photo that it is trained with."""
        if "moved_to" not in self.pairs:
            return self.pairs
        moved_to = self.pairs["moved_to"].astype("str")
        return self.pairs.assign(image=moved_to.fillna(self.pairs["image"]))

    def start(self, patience: int) -> Pacing:
        buckets = self.pairs["bucket"].to_numpy()
        return (
            FixedStep(buckets, patience, self.steps) if self.steps else BabyStep(buckets, patience)
        )

    def summary(self) -> pd.DataFrame:
        scores = self.pairs.groupby("bucket").agg(
            pairs=("image", "size"),
            photos=("image", "nunique"),
            lowest_score=("score", "min"),
            highest_score=("score", "max"),
        )
        return scores.reset_index()

    def save(self, folder: Path) -> None:
        write_table(folder / BUCKETS_FILE, row_last(self.pairs))
        buckets = self.summary().to_dict("records")
        pacing = {"pacing": self.pacing, "steps": self.steps}
        write_record(folder / SUMMARY_FILE, pacing | {"buckets": buckets})

    @classmethod
    def load(cls, folder: Path) -> Self:
        summary = read_record(folder / SUMMARY_FILE)
        return cls(read_table(folder / BUCKETS_FILE), summary["pacing"], summary.get("steps"))
