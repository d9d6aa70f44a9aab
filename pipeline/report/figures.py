"""The report's charts, and how any figure is saved."""

import io
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..curriculum.buckets import LEFT_OUT

COLUMNS = 4


def png(figure: Figure) -> bytes:
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables hold the exact text
        figure.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()


def curves_figure(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    methods = list(curves["method"].unique())
    for axes, clock in zip(figure.subplots(1, 2, sharey=True), ("step", "seconds"), strict=True):
        lines = {}
        for _, run in curves.groupby(["method", "seed"], sort=False):
            number = methods.index(method := run["method"].iloc[0])
            colour, merges = f"C{number % 10}", run[run["merged"] == 1]
            (lines[method],) = axes.plot(
                run[clock], run["CIDEr"], "-" if number < 10 else "--", color=colour
            )
            axes.plot(merges[clock], merges["CIDEr"], "D", color=colour, markeredgecolor="white")
        axes.set(xlabel=clock, ylabel="validation CIDEr")
        axes.grid(alpha=0.3)
    figure.legend(list(lines.values()), list(lines), loc="outside right upper", frameon=False)
    return figure


def histograms_figure(scores: Mapping[str, pd.DataFrame]) -> Figure:
    """With a line at each edge, for the tables that have a `bucket`."""
    columns, rows = min(COLUMNS, len(scores)), -(-len(scores) // COLUMNS)
    figure = Figure(figsize=(11, 2.8 * rows), layout="constrained")
    for position, (method, pairs) in enumerate(scores.items(), start=1):
        axes = figure.add_subplot(rows, columns, position)
        axes.hist(pairs["score"], 50, color="#7a9cc6")
        if "bucket" in pairs:
            axes.vlines(
                _edges(pairs), 0, 1, "black", "dashed", transform=axes.get_xaxis_transform()
            )
        high_is_easy = np.argmin(pairs["difficulty"]) == np.argmax(pairs["score"])
        axes.set(
            title=method,
            xlabel=f"score ({'high' if high_is_easy else 'low'} is easy)",
            ylabel="pairs",
        )
    return figure


def _edges(pairs: pd.DataFrame) -> pd.Series:
    """The scores between buckets or levels. The findings leave out pairs of any score."""
    if "action" in pairs:
        pairs = pairs[pairs["bucket"] != LEFT_OUT]
    kinds = [column for column in ("bucket", "level") if column in pairs]
    return pairs.sort_values("difficulty").groupby(kinds, sort=False)["score"].last().iloc[:-1]
