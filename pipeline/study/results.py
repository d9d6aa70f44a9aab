"""The scores that `evaluate` stored, as the verdict reads them, and how they changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from ..core.errors import InputError
from ..core.files import read_record, read_table
from .verdict import Verdict, error_rate_among, judge

INDEX = "_index.json"  # no method's name begins so


@dataclass(frozen=True)
class Results:
    metric: str
    photos: pd.DataFrame  # a row for each `method`, `seed` and test `image`

    @classmethod
    def load(
        cls, folder: Path, names: Sequence[str] = (), seeds: Sequence[int] = (), test: str = ""
    ) -> Self:
        """By default, of the methods and seeds that the folder's index lists, on their folds."""
        if not names:
            index = read_record(folder / INDEX)
            names, seeds = index["methods"], index["seeds"]
        runs = {(n, seed): folder / n / f"seed{seed}" / test for n in names for seed in seeds}
        tables = {run: read_table(own / "captions.parquet") for run, own in runs.items()}
        photos = pd.concat(tables, names=["method", "seed", None]).reset_index(["method", "seed"])
        metric = read_record(runs[names[0], seeds[0]] / "scores.json")["metric"]
        return cls(metric, photos.reset_index(drop=True))

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        """Each method's, with a row for each seed and a column for each photo."""
        return {
            str(method): own.pivot(index="seed", columns="image", values="score")
            for method, own in self.photos.groupby("method", sort=False)
        }

    def groups(self) -> pd.Series:
        return self.photos.groupby("image")["group"].first()

    def captions(self) -> dict[str, list[dict[str, str]]]:
        """Each method's, by seed."""
        captions: dict[str, list[dict[str, str]]] = {}
        for (method, _), own in self.photos.groupby(["method", "seed"], sort=False):
            captions.setdefault(str(method), []).append(dict(own[["image", "caption"]].to_numpy()))
        return captions


def changes(old: Results, new: Results, names: tuple[str, str]) -> tuple[str, list[Verdict]]:
    """The metric, and for each method of both, `new` against `old` on the seeds that both have."""
    tested = [own.photos.groupby("seed")["sha256"].agg(frozenset) for own in (old, new)]
    if not len(seeds := tested[0].index.intersection(tested[1].index)):
        raise InputError(f"{names[0]} and {names[1]} have no seed in common.")
    for seed in seeds:
        if (before := tested[0][seed]) != (after := tested[1][seed]):
            raise InputError(
                f"{names[0]} and {names[1]} did not test the same photos. With seed {seed}, they "
                f"tested {len(before)} and {len(after)}, of which {len(before & after)} in common. "
                "They differ in the data set, its part, its groups or `folds`."
            )
    # Photos are matched by their content, and by CIDEr where the studies go by different metrics.
    metric, column = (new.metric, "score") if old.metric == new.metric else ("CIDEr", "CIDEr")
    keys = ["method", "seed", "sha256"]
    earlier = old.photos.groupby(keys)[column].mean().rename("earlier")
    both = new.photos.join(earlier, on=keys, how="inner")
    if both.empty:
        raise InputError(f"{names[0]} and {names[1]} have no method in common.")
    is_single = ~both.duplicated(keys, keep=False)  # identical files count with their mean
    later = both[column].where(is_single, both.groupby(keys)[column].transform("mean"))
    gaps = Results(metric, both.assign(score=later - both["earlier"])).scores
    error_rate = error_rate_among(len(gaps))
    return metric, [judge(m, m, own, new.groups(), error_rate) for m, own in gaps.items()]
