"""The plan: all that training knows of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from ..core.files import read_record, read_table, write_record, write_table
from .pacing import BabyStep, FixedStep, Pacing

PLAN_FILE = "plan.parquet"
PACING_FILE = "pacing.json"
COLUMNS = ["row", "image", "caption", "bucket", "level", "weight", "written"]


@dataclass(frozen=True)
class Plan:
    pairs: pd.DataFrame  # with COLUMNS
    merge_steps: Sequence[int] = ()  # of the buckets after the first; none if validation decides

    @classmethod
    def of(cls, pairs: pd.DataFrame, merge_steps: Sequence[int] = ()) -> Self:
        """Where `pairs` does not say otherwise, each has bucket, level and weight 1, and no model
        has `written` its caption."""
        plain = {"bucket": 1, "level": 1, "weight": 1.0, "written": False}
        lacking = {column: value for column, value in plain.items() if column not in pairs}
        return cls(pairs.assign(**lacking)[COLUMNS], merge_steps)

    def start(self, patience: int) -> Pacing:
        buckets = self.pairs["bucket"].to_numpy()
        if self.merge_steps:
            return FixedStep(buckets, patience, self.merge_steps)
        return BabyStep(buckets, patience)

    def save(self, folder: Path) -> None:
        write_table(folder / PLAN_FILE, self.pairs)
        write_record(folder / PACING_FILE, {"merge_steps": list(self.merge_steps)})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(read_table(folder / PLAN_FILE), read_record(folder / PACING_FILE)["merge_steps"])
