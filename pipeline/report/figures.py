"""The report's charts. Each is as wide as a phone, and none needs colour to be read."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..curriculum.buckets import LEFT_OUT
from ..evaluation.budget import Budget

WIDTH, HEIGHT = 3.6, 2.6  # inches, so that 10-point text is some 13 pixels high on a phone
DOTS_PER_INCH = 160
BLUE, GREY, BARS = "#0072b2", "#777777", "#7a9cc6"
CLOCKS = {"step": "Training steps", "seconds": "Seconds of training"}

Chart = Callable[[Axes], None]
Charts = dict[str, Chart]  # by title


def png(figure: Figure) -> bytes:
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page holds the exact text
        figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
        return buffer.getvalue()


def figure_of(charts: Mapping[str, Chart], height: float = HEIGHT) -> Figure:
    """One below the other."""
    figure = Figure(figsize=(WIDTH, height * len(charts)), layout="constrained")
    for position, (title, chart) in enumerate(charts.items(), start=1):
        axes = figure.add_subplot(len(charts), 1, position)
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=5)
        axes.set_title(title, size="medium", parse_math=False, wrap=True)
        chart(axes)
    return figure


def curve_charts(
    curves: pd.DataFrame, methods: list[str], control: str, clock: str, budget: Budget | None
) -> Charts:
    """Each method's runs in front of the control's, all on the same scales."""

    def draw(method: str, axes: Axes) -> None:
        if budget:
            axes.axvspan(budget.steps[0], budget.steps[-1], color="#eeeeee")
        looks = {control: (GREY, "dashed", 1.0), method: (BLUE, "solid", 1.5)}
        for name, (colour, style, width) in looks.items():
            for _, run in curves[curves["method"] == name].groupby("seed"):
                dot = "o" if len(run) == 1 else ""
                axes.plot(run[clock], run["CIDEr"], marker=dot, color=colour, ls=style, lw=width)
        merges = curves[(curves["method"] == method) & (curves["merged"] == 1)]
        axes.plot(merges[clock], merges["CIDEr"], "D", color="black", ms=5, mec="white")
        axes.update_datalim([(0, curves["CIDEr"].min()), curves[[clock, "CIDEr"]].max().tolist()])
        axes.autoscale_view()
        axes.set(xlabel=CLOCKS[clock], ylabel="Validation CIDEr")

    return {method: partial(draw, method) for method in methods}


def histogram_charts(scores: Mapping[str, pd.DataFrame]) -> Charts:
    """With a line at each edge, for the tables that have a `bucket`."""
    return {method: partial(_histogram, pairs) for method, pairs in scores.items()}


def _histogram(pairs: pd.DataFrame, axes: Axes) -> None:
    axes.hist(pairs["score"], 50, color=BARS)
    if "bucket" in pairs:
        axes.vlines(_edges(pairs), 0, 1, "black", "dashed", transform=axes.get_xaxis_transform())
    high_is_easy = np.argmin(pairs["difficulty"]) == np.argmax(pairs["score"])
    axes.set(xlabel=f"Score ({'high' if high_is_easy else 'low'} is easy)", ylabel="Pairs")


def _edges(pairs: pd.DataFrame) -> pd.Series:
    """The scores between buckets or levels. The findings leave out pairs of any score."""
    if "action" in pairs:
        pairs = pairs[pairs["bucket"] != LEFT_OUT]
    kinds = [column for column in ("bucket", "level") if column in pairs]
    return pairs.sort_values("difficulty").groupby(kinds, sort=False)["score"].last().iloc[:-1]
