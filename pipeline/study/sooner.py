"""Which of two methods learns sooner: the one with the higher mean validation score."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from .verdict import Verdict, comparisons, error_rate_among, judge

FEWEST_READINGS = 2

# Of one run: a row for each step at which it was validated, and a column for each photo.
Readings = pd.DataFrame


def readings_of(curve: pd.DataFrame, images: Sequence[str]) -> Readings:
    """Self-critical steps do not count, since they may start from an earlier checkpoint."""
    curve = curve[~curve["self_critical"]] if "self_critical" in curve else curve
    return pd.DataFrame(np.stack(curve["by_photo"].tolist()), curve["step"], list(images))


def compare_speeds(
    runs: Mapping[str, Sequence[Readings]], groups: pd.Series, baseline: str | None = None
) -> list[Verdict]:
    """`runs` has each method's, by seed. Two whose runs share too few steps get no verdict."""
    verdicts, error_rate = [], error_rate_among(len(runs) - 1)
    for method, control in comparisons(list(runs), baseline):
        gaps = [*map(_gap, runs[method], runs[control])]
        if all(gap is not None for gap in gaps):
            verdicts.append(judge(method, control, pd.DataFrame(gaps), groups, error_rate))
    return verdicts


def _gap(first: Readings, second: Readings) -> pd.Series | None:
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
