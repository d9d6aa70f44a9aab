"""The report's charts. Each is as wide as a phone, and none needs colour to be read."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.errors import printable
from ..curriculum.buckets import LEFT_OUT
from .comparison import Comparison
from .sections import figure as shown
from .verdicts import Standings

WIDTH, HEIGHT = 3.6, 2.6  # inches, so that 10-point text is some 13 pixels high on a phone
DOTS_PER_INCH = 160
LONGEST_LABEL = 18
BLUE, GREY, DARK_GREY, BARS = "#0072b2", "#777777", "#525c6b", "#7a9cc6"
CLOCKS = {"step": "Training steps", "seconds": "Seconds of training"}

Chart = Callable[[Axes], None]
Charts = dict[str, Chart]  # by title


def png(figure: Figure) -> bytes:
    return _saved(figure, format="png", dpi=DOTS_PER_INCH)


def svg(figure: Figure) -> bytes:
    """With text as text, and with nothing that differs from run to run."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "simicl"}):
        return _saved(figure, format="svg", metadata={"Date": None})


def _saved(figure: Figure, **options: Any) -> bytes:
    with io.BytesIO() as buffer, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page holds the exact text
        figure.savefig(buffer, **options)
        return buffer.getvalue()


def interval_figure(comparison: Comparison, standings: Standings) -> Figure:
    """Each method's score, with the interval of its gap to the control, beside the baselines."""
    baselines, control = comparison.baselines, standings.controls[0]
    margins = {verdict.method: verdict.margin or 0 for verdict in standings.ranked()}
    rows = [(m, comparison.score(m), margins.get(m, 0), True) for m in comparison.methods]
    low, high = min(s - m for _, s, m, _ in rows), max(s + m for _, s, m, _ in rows)
    rows += [(name, baselines.score(name), 0, False) for name in baselines.methods]
    rows.sort(key=lambda row: row[1])
    # A baseline that is far off stands at the edge, or it would shrink the intervals to nothing.
    reach = 1.5 * (high - low) or np.inf
    near = [score for _, score, _, _ in rows if low - reach <= score <= high + reach]
    low, high = min(low, *near), max(high, *near)
    edge = 0.15 * (high - low) or 1

    def draw(axes: Axes) -> None:
        axes.axvline(comparison.score(control), color=GREY, ls="dashed", lw=1)
        for place, (_, score, margin, is_method) in enumerate(rows):
            at = float(np.clip(score, low - edge, high + edge))
            marker = "o" if is_method else "D" if at == score else "<" if score < at else ">"
            colour = BLUE if is_method else GREY
            axes.errorbar(at, place, xerr=margin or None, fmt=marker, color=colour, ms=5, capsize=3)
        axes.set_yticks(range(len(rows)), [_cut(row[0]) for row in rows], parse_math=False)
        for label, (*_, is_method) in zip(axes.get_yticklabels(), rows, strict=True):
            label.set_color("black" if is_method else DARK_GREY)
        values = axes.secondary_yaxis("right")
        values.set_yticks(range(len(rows)), [shown(row[1], rows[-1][1]) for row in rows])
        values.tick_params(length=0)
        values.spines["right"].set_visible(False)
        axes.locator_params("x", nbins=4)
        axes.set_xlabel(printable(comparison.metric), parse_math=False)
        axes.set(xlim=(low - 1.4 * edge, high + 1.4 * edge), ylim=(-0.6, len(rows) - 0.4))

    return figure_of({"": draw}, 0.6 + 0.24 * len(rows))


def _cut(label: str) -> str:
    return printable(label if len(label) <= LONGEST_LABEL else f"{label[: LONGEST_LABEL - 1]}…")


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


def curve_charts(curves: pd.DataFrame, methods: list[str], control: str, clock: str) -> Charts:
    """Each method's runs in front of the control's, all on the same scales."""

    def draw(method: str, axes: Axes) -> None:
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
