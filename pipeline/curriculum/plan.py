"""The plan: all that training knows of a method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..core.files import read_record, read_table, write_record, write_table
from .buckets import LEFT_OUT
from .pacing import BabyStep, FixedStep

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

    def reshuffled(self, seed: int, with_left_out: bool) -> Self:
        """Another draw of a plan whose order is random. Seed 0 keeps this one."""
        drawn = self.pairs[["bucket", "level"]].to_numpy(copy=True)
        moving = np.flatnonzero(with_left_out | (drawn[:, 0] != LEFT_OUT))
        if seed:
            drawn[moving] = drawn[np.random.default_rng([seed, 2]).permutation(moving)]
        return replace(self, pairs=self.pairs.assign(bucket=drawn[:, 0], level=drawn[:, 1]))

    def start(self, patience: int) -> BabyStep:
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
