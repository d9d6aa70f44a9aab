"""The retrieval paper's three figures."""

from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..pairs.photos import shrunk
from ..retrieval.collection import IMAGE_TO_TEXT
from .figures import BARS, WIDTH, Charts
from .retrieval_tables import SEARCHES

THUMBNAIL_SIDE = 200
REJECTION_HEIGHT = 4.2  # inches, with its legend
# Okabe and Ito's colours. Each line also has a marker of its own.
COLOURS = ("#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#000000", "#cc79a7", "#777777")
MARKERS = "os^vDxP"


def rejection_charts(curves: pd.DataFrame) -> Charts:
    return {
        title: partial(_rejection, curves[curves["direction"] == direction])
        for direction, title in SEARCHES.items()
    }


def _rejection(curves: pd.DataFrame, axes: Axes) -> None:
    looks = cycle(zip(COLOURS, MARKERS, strict=True))
    for number, (measure, curve) in enumerate(curves.groupby("measure")):
        colour, marker = next(looks)
        dropped, spaced = 100 - curve["percent_kept"], (number % 4, 4)
        axes.plot(dropped, curve["R@1"], c=colour, marker=marker, markevery=spaced, label=measure)
    axes.set(xlabel="Least sure searches dropped (%)", ylabel="Right first match (%)")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.25), frameon=False, labelspacing=0.2)


def extremes_figure(extremes: pd.DataFrame, photo_folder: Path) -> Figure:
    """A row of photos for each measure and end. The page has the sentences."""
    photos = extremes[extremes["direction"] == IMAGE_TO_TEXT]
    groups = photos.groupby(["measure", "end"], sort=False)
    figure = Figure(figsize=(WIDTH, groups.ngroups), layout="constrained")
    rows = figure.subfigures(groups.ngroups, squeeze=False)[:, 0]
    for row, ((measure, end), queries) in zip(rows, groups, strict=True):
        row.suptitle(f"The {end} uncertain photos, by {measure}", size="medium")
        cells = row.subplots(1, len(queries), squeeze=False)[0]
        for axes, image in zip(cells, queries["image"], strict=True):
            axes.imshow(shrunk(photo_folder / image, THUMBNAIL_SIDE))
            axes.set_axis_off()
    return figure


def domain_charts(queries: pd.DataFrame) -> Charts:
    has_epistemic = "epistemic" in queries and queries["epistemic"].notna().any()
    measure = "epistemic" if has_epistemic else "entropy"
    groups = queries.groupby(["test_set", "direction", "temperature"])
    return {
        f"{name}: {SEARCHES[str(direction)].lower()}, temperature {temperature:g}": partial(
            _histograms, rows, measure
        )
        for (name, direction, temperature), rows in groups
    }


def _histograms(queries: pd.DataFrame, measure: str, axes: Axes) -> None:
    edges = np.histogram_bin_edges(queries[measure], 30).tolist()
    inside, outside = (queries[measure][queries["domain"] == domain] for domain in ("in", "out"))
    axes.hist(inside, edges, color=BARS, label="Training domain")
    axes.hist(outside, edges, histtype="step", color="black", label="Other domain")
    axes.set(xlabel=f"Uncertainty ({measure})", ylabel="Searches")
    axes.legend(frameon=False)
