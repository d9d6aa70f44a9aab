"""The retrieval paper's three figures."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..pairs.photos import shrunk
from ..retrieval.collection import DIRECTIONS, IMAGE_TO_TEXT

THUMBNAIL_SIDE = 200


def _title(direction: str) -> str:
    return direction.replace("_to_", " → ")


def rejection_figure(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, direction in zip(figure.subplots(1, 2, sharey=True), DIRECTIONS, strict=True):
        for measure, curve in curves[curves["direction"] == direction].groupby("measure"):
            style = "--" if "temperature" in str(measure) else "-"
            axes.plot(100 - curve["percent_kept"], curve["R@1"], style, label=measure)
        axes.set(title=_title(direction), xlabel="least sure queries dropped (%)", ylabel="R@1")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def extremes_figure(extremes: pd.DataFrame, photo_folder: Path) -> Figure:
    """A row for each measure and end: its photos, and beside them its sentences."""
    groups = extremes.groupby(["measure", "end"], sort=False)
    columns = int(groups["direction"].value_counts().max())
    figure = Figure(figsize=(14, 1.9 * groups.ngroups), layout="constrained")
    grid = figure.subplots(groups.ngroups, columns + 1, width_ratios=[1] * columns + [3.6])
    for row, ((measure, end), queries) in zip(grid, groups, strict=True):
        is_photo = queries["direction"] == IMAGE_TO_TEXT
        for axes in row:
            axes.set_axis_off()
        for axes, image in zip(row, queries["image"][is_photo], strict=False):
            axes.imshow(shrunk(photo_folder / image, THUMBNAIL_SIDE))
        row[0].set_title(f"{end} {measure}", loc="left")
        lines = [textwrap.shorten(caption, 80) for caption in queries["caption"][~is_photo]]
        row[-1].text(0, 0.5, "\n".join(lines), va="center", size=9, linespacing=2, parse_math=False)
    return figure


def domains_figure(queries: pd.DataFrame) -> Figure:
    groups = queries.groupby(["test_set", "direction"])
    figure = Figure(figsize=(10, 3 * groups.ngroups), layout="constrained")
    grid = figure.subplots(groups.ngroups, 2, squeeze=False)
    for row, ((name, direction), rows) in zip(grid, groups, strict=True):
        for axes, (temperature, own) in zip(row, rows.groupby("temperature"), strict=False):
            _histograms(axes, own, str(name))
            axes.set_title(f"{_title(str(direction))}, temperature {temperature:g}")
    return figure


def _histograms(axes: Axes, queries: pd.DataFrame, other: str) -> None:
    edges = np.histogram_bin_edges(queries["epistemic"], 40).tolist()
    for domain, label in (("in", "training domain"), ("out", other)):
        axes.hist(queries["epistemic"][queries["domain"] == domain], edges, alpha=0.5, label=label)
    axes.set(xlabel="epistemic uncertainty", ylabel="queries")
    axes.legend()
