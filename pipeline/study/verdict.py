"""Is a method better than another, or is the gap noise?

Two methods are paired run by run, on the same fold and seed. Student's interval over those gaps
covers the seeds, and the photos too where each run has its own. Runs that share test photos also
share those photos' luck, which is added (Banerjee, 1961). That luck is counted by groups of related
photos. Nothing of a third method enters, except that the level holds for all comparisons together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

CONTROLS = ("vanilla", "random")
ERROR_RATE = 0.05
MOST_SEEDS = 100
FEWEST_READINGS = 2
GAIN_KEYS = ("gain", "low", "high")  # beside the scores in a method's metrics

# Each method's: a row for each run and a column for each photo, with NaN where it is not tested.
Scores = Mapping[str, pd.DataFrame]
# Of one run: a row for each step at which it was validated, and a column for each photo.
Readings = pd.DataFrame


@dataclass(frozen=True)
class Verdict:
    method: str
    control: str
    difference: float
    margin: float | None  # half of the interval; one run or one group gives none
    short_of: Literal["seeds", "photos"] | None = None  # what an open question needs more of
    seeds_needed: int | None = None  # at least, if the gap and the noise stay as measured

    @property
    def outcome(self) -> Literal["better", "worse", "cannot tell"]:
        if self.margin is None or abs(self.difference) <= self.margin:
            return "cannot tell"
        return "better" if self.difference > 0 else "worse"

    @property
    def is_identical(self) -> bool:
        return self.margin == self.difference == 0

    def reversed(self) -> "Verdict":
        return replace(self, method=self.control, control=self.method, difference=-self.difference)


@dataclass(frozen=True)
class _Noise:
    """Variances of a gap."""

    of_a_run: float  # as measured between the runs
    shared: float  # of the photos that runs have in common, which `of_a_run` cannot see
    least: float  # of one run, from its photos alone. A few runs may agree by luck
    groups: float  # as many of equal size would tell as much

    @classmethod
    def of(cls, gaps: pd.DataFrame, groups: pd.Series) -> Self:
        means, runs = gaps.mean(axis=1), len(gaps)
        pulls = gaps.sub(means, axis=0).div(gaps.count(axis=1), axis=0).T.groupby(groups).sum()
        shares = gaps.notna().div(gaps.count(axis=1), axis=0).T.groupby(groups).sum()
        # What a group adds to its run's mean, scaled for having been taken around that mean.
        own = (pulls / (1 - shares).clip(lower=1e-9) ** 0.5).to_numpy()  # (groups, runs)
        squares = float(np.square(own).sum())
        products = float(np.square(own.sum(1)).sum()) - squares
        count = 1 / float(np.square(shares.mean(axis=1)).sum())
        shared = max(0, products / (runs * (runs - 1))) if runs > 1 else 0
        return cls(float(means.var()), shared, max(0, squares / runs - shared), count)

    def margins(self, runs: np.ndarray, error_rate: float) -> np.ndarray:
        for_runs, for_photos = (stdtrit(n - 1, 1 - error_rate / 2) for n in (runs, self.groups))
        own = np.maximum(for_runs**2 * self.of_a_run, for_photos**2 * self.least) / runs
        return np.asarray(np.sqrt(own + for_photos**2 * self.shared))


def is_ahead(gaps: pd.DataFrame, groups: pd.Series) -> bool:
    """Whether these very runs, however few, would also be ahead on other photos."""
    noise = _Noise.of(gaps, groups[gaps.columns])
    error = np.sqrt(noise.least / len(gaps) + noise.shared)
    return bool(gaps.mean(axis=1).mean() > stdtrit(noise.groups - 1, 1 - ERROR_RATE / 2) * error)


def controls_among(methods: list[str], baseline: str | None = None) -> list[str]:
    """Where there is none, the first method stands in."""
    named = [name for name in dict.fromkeys([*CONTROLS, baseline]) if name and name in methods]
    return named or methods[:1]


def comparisons(methods: list[str], baseline: str | None = None) -> list[tuple[str, str]]:
    """Every two methods once. The second is a control, or else the one listed earlier."""
    ordered = dict.fromkeys([*controls_among(methods, baseline), *methods])
    return [(method, control) for control, method in combinations(ordered, 2)]


def error_rate_among(count: int) -> float:
    """Of each of `count` comparisons, so that all hold together (Šidák)."""
    return float(1 - (1 - ERROR_RATE) ** (1 / max(1, count)))


def compare_methods(
    scores: Scores, groups: pd.Series | None = None, baseline: str | None = None, parts: int = 1
) -> list[Verdict]:
    """The level is shared among the comparisons with the first control, in all `parts` of a study.

    That leaves room for the two leaders, since the best of several lies nearer to the second than
    two that were named beforehand do.
    """
    error_rate = error_rate_among(parts * (len(scores) - 1))
    return [
        judge(method, control, scores[method] - scores[control], groups, error_rate)
        for method, control in comparisons(list(scores), baseline)
    ]


def judge(
    method: str,
    control: str,
    gaps: pd.DataFrame,
    groups: pd.Series | None = None,
    error_rate: float = ERROR_RATE,
) -> Verdict:
    """`groups` has each photo's. Without it, each is its own."""
    gaps = gaps.dropna(how="all").dropna(axis=1, how="all")
    groups = gaps.columns.to_series() if groups is None else groups[gaps.columns]
    difference, runs = float(gaps.mean(axis=1).mean()), len(gaps)
    if runs == 1 or groups.nunique() == 1:
        return Verdict(method, control, difference, None, "seeds" if runs == 1 else "photos")
    counts = np.arange(runs, max(runs, MOST_SEEDS) + 1)
    margins = _Noise.of(gaps, groups).margins(counts, error_rate)
    verdict = Verdict(method, control, difference, float(margins[0]))
    if verdict.outcome != "cannot tell" or verdict.is_identical:
        return verdict
    needed = min(counts[margins < abs(difference)].tolist(), default=None)
    return replace(verdict, short_of="seeds" if needed else "photos", seeds_needed=needed)


def readings_of(curve: pd.DataFrame, images: Sequence[str]) -> Readings:
    """Self-critical steps do not count, since they may start from an earlier checkpoint."""
    curve = curve[~curve["self_critical"]] if "self_critical" in curve else curve
    return pd.DataFrame(np.stack(curve["by_photo"].tolist()), curve["step"], list(images))


def compare_speeds(
    runs: Mapping[str, Sequence[Readings]], groups: pd.Series, baseline: str | None = None
) -> list[Verdict]:
    """Which of two methods learns sooner: the one with the higher mean validation score.

    `runs` has each method's, by seed. Two whose runs share too few steps get no verdict.
    """
    verdicts, error_rate = [], error_rate_among(len(runs) - 1)
    for method, control in comparisons(list(runs), baseline):
        gaps = [*map(_mean_gap, runs[method], runs[control])]
        if all(gap is not None for gap in gaps):
            verdicts.append(judge(method, control, pd.DataFrame(gaps), groups, error_rate))
    return verdicts


def _mean_gap(first: Readings, second: Readings) -> pd.Series | None:
    """For each photo, over the steps that both runs went through. No curve is extended.

    A run with short epochs is validated more often, and would gain from that wherever curves bend.
    So both are read at the steps of the one that was validated least.
    """
    start, end = max(first.index[0], second.index[0]), min(first.index[-1], second.index[-1])
    steps = min((run.loc[start:end].index for run in (first, second)), key=lambda s: (len(s), [*s]))
    if len(steps) < FEWEST_READINGS:
        return None

    def mean(run: Readings) -> pd.Series:
        weights = [np.interp(steps, run.index, unit).mean() for unit in np.eye(len(run))]
        return pd.Series(weights @ run.to_numpy(), run.columns)

    return mean(first) - mean(second)
