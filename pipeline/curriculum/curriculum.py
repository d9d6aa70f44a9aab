"""A method applied to its scores: leave pairs out, then sort the rest into buckets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.files import read_record, read_table, row_last, write_record, write_table
from ..core.methods import BABY_STEP, Method
from .buckets import LEFT_OUT, check_bucket_count, easy_first, ranks
from .pacing import COMPETENCE_RISES, COMPETENCES, FIXED_STEP, Competence, even_steps, shares_of
from .plan import Plan

BUCKETS_FILE = "buckets.parquet"
SUMMARY_FILE = "curriculum.json"
FEWEST_KEPT = 0.05
LEAST_WEIGHT = 0.01  # of a pair that is surely wrong, beside one that is surely right

# From which pairs are left out, a new caption for some of them and NaN for all other pairs.
Rewriter = Callable[[pd.Series], pd.Series]


@dataclass(frozen=True)
class Curriculum:
    """A plan beside the scores and findings that explain it."""

    pairs: pd.DataFrame  # the scores, `bucket`, and the columns of what else the method does
    pacing: str = BABY_STEP
    merge_steps: Sequence[int] = ()

    def plan(self) -> Plan:
        """With each caption beside the photo that it is trained with."""
        pairs = self.pairs
        if "moved_to" in pairs:
            pairs = pairs.assign(image=pairs["moved_to"].astype("str").fillna(pairs["image"]))
        if "new_caption" in pairs:
            pairs = pairs.assign(
                caption=pairs["new_caption"].astype("str").fillna(pairs["caption"])
            )
        return Plan.of(pairs, self.merge_steps)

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
        summary = {
            "pacing": self.pacing,
            "steps": max(self.merge_steps, default=None),
            "merge_steps": list(self.merge_steps),
            "buckets": self.summary().to_dict("records"),
        }
        write_record(folder / SUMMARY_FILE, summary)

    @classmethod
    def load(cls, folder: Path) -> Self:
        summary, pairs = read_record(folder / SUMMARY_FILE), read_table(folder / BUCKETS_FILE)
        steps = summary.get("steps")  # all that files before simicl 0.3 say of the merges
        even = even_steps(steps, int(pairs["bucket"].max()) - 1) if steps else []
        return cls(pairs, summary["pacing"], summary.get("merge_steps", even))


def build_curriculum(
    scores: pd.DataFrame,
    method: Method,
    competence: Competence | None = None,
    rewriter: Rewriter | None = None,
) -> Curriculum:
    """`method` has its defaults filled in, and `competence` is its pacing rule if a plug-in's.

    For a method that reads the findings, `scores` has `doubt`, `reason`, which pairs are `wrong`
    and, if a caption is repaired, `moved_to`.
    """
    kept = ~_left_out(scores, method)
    if method.weight == "doubt":
        weight = (1 - scores["doubt"]).clip(lower=LEAST_WEIGHT)
        scores = scores.assign(weight=weight / weight[kept].mean())
    if method.rewrite:
        assert rewriter
        new = rewriter(pd.Series(~kept, scores.index))
        scores = scores.assign(new_caption=new, written=new.notna())
        kept = kept | new.notna().to_numpy()
        if "weight" in scores:  # the doubt was of the old caption
            scores["weight"] = scores["weight"].mask(new.notna(), 1)
    difficulty = scores["difficulty"].to_numpy()[kept]
    bucket = np.full(len(scores), LEFT_OUT)
    bucket[kept], merge_steps = _buckets(difficulty, method, competence)
    pairs = scores.drop(columns="wrong", errors="ignore").assign(bucket=bucket)
    if method.levels:
        check_bucket_count(method.levels, len(difficulty), "levels")
        level = np.full(len(scores), method.levels)
        level[kept] = easy_first(difficulty, method.levels)
        pairs = pairs.assign(level=level)
    return Curriculum(pairs, method.pacing or BABY_STEP, merge_steps)


def _left_out(scores: pd.DataFrame, method: Method) -> np.ndarray:
    if method.drop == "none":
        return np.zeros(len(scores), bool)
    if isinstance(method.drop, float):
        kept = max(1, len(scores) - round(method.drop * len(scores)))
        return ranks(scores["difficulty"].to_numpy()) >= kept
    wrong = scores["wrong"]
    if wrong.mean() > 1 - FEWEST_KEPT:
        raise InputError(
            f"{wrong.sum()} of {len(wrong)} pairs would be left out, most of them since "
            f"{scores['reason'][wrong].mode()[0]}. data/findings/training.parquet lists them."
        )
    return (wrong & scores["moved_to"].isna() if method.repair else wrong).to_numpy()


def _buckets(
    difficulty: np.ndarray, method: Method, competence: Competence | None
) -> tuple[np.ndarray, list[int]]:
    """Each pair's bucket, and the steps of the merges where validation does not decide them."""
    if method.order == "none":  # Baby Step over one bucket is plain training
        return np.ones(len(difficulty), int), []
    assert method.L and method.pacing
    check_bucket_count(method.L, len(difficulty), "L")
    order = difficulty if method.order == "easy-first" else -difficulty
    if not method.steps:
        return easy_first(order, method.L), []
    if method.pacing == FIXED_STEP:
        return easy_first(order, method.L), even_steps(method.steps, method.L - 1)

    # A bucket for the first share, and one for each later rise that adds any pair.
    shares = shares_of(competence or COMPETENCES[method.pacing], method.L)
    ends, rises = np.unique(np.round(shares * len(order)).clip(1), return_index=True)
    steps = even_steps(method.steps, COMPETENCE_RISES)
    return np.searchsorted(ends, ranks(order), side="right") + 1, [steps[r - 1] for r in rises[1:]]
