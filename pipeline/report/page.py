"""The HTML report and the gallery: one file of bounded size that needs no network."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure
from tabulate import tabulate

from ..core.errors import printable
from ..core.files import write_bytes, write_text
from ..core.methods import Method, describe
from ..retrieval.collection import IMAGE_TO_TEXT
from .comparison import Comparison
from .figures import (
    HEIGHT,
    Charts,
    curve_charts,
    figure_of,
    histogram_charts,
    interval_figure,
    png,
    svg,
)
from .gallery import Shown, data_url, doubted_references, examples, gallery, pictured
from .retrieval_plots import REJECTION_HEIGHT, domain_charts, rejection_charts
from .retrieval_tables import Tables, retrieval_summary
from .sections import Section, Summary, warnings
from .verdicts import Standings

CURVES_TEMPLATE = Path(__file__).with_name("curves.vl.json")  # for `dvc plots`
BLIND_SCORERS = ("constant", "random")


@dataclass(frozen=True)
class Evidence:
    """What a study's page shows beside its summary."""

    comparison: Comparison
    standings: Standings
    methods: Mapping[str, Method]
    curricula: Mapping[str, pd.DataFrame]  # each method's scores and buckets
    test_captions: Mapping[str, Mapping[str, str]]  # of each method's first seed
    references: Mapping[str, Sequence[str]]
    retrieval: Tables  # empty if it is off
    findings: Mapping[str, pd.DataFrame]  # of the `training` pairs and the `references`, if made
    review_command: str


def write_report(
    path: Path, title: str, summary: Summary, results: Evidence, photo_folder: Path
) -> None:
    """The summary's first section, which has the scores, and the main charts also go beside it."""
    methods, findings, control = results.methods, results.findings, results.standings.controls[0]
    scored = {m: p for m, p in results.curricula.items() if methods[m].score not in BLIND_SCORERS}
    # A measure of the match, if there is one: the others also find a long or unusual caption hard.
    shown = max(
        scored,
        key=lambda m: (methods[m].score.startswith("simi"), methods[m].order == "easy-first"),
        default=None,
    )
    curves, ranked = results.comparison.curves(), results.comparison.ranked()
    leader = [results.standings.leader.method] if results.standings.verdicts else []
    intervals = interval_figure(results.comparison, results.standings)
    by_step = curve_charts(curves, ranked, control, "step")
    figures = {"intervals": intervals, "curves": figure_of(by_step)}
    _write_for_papers(path.parent, summary.sections[0], figures)
    _render(
        path,
        title=title,
        summary=summary,
        control=control,
        leading={name: describe(methods[name]) for name in (*leader, control)},
        intervals=data_url(png(intervals), "png"),
        by_step=_pictures(by_step),
        by_time=_pictures(curve_charts(curves, ranked, control, "seconds")),
        histograms=_pictures(histogram_charts(scored)),
        gallery=shown and gallery(shown, scored[shown], findings.get("training"), photo_folder),
        review_command=results.review_command,
        references="references" in findings
        and doubted_references(findings["references"], photo_folder),
        examples=examples(results.test_captions, results.references, photo_folder),
        retrieval=results.retrieval and _retrieval(results.retrieval, photo_folder),
    )


def write_comparison(
    path: Path,
    summary: Summary,
    captions: Mapping[str, Mapping[str, str]],
    references: Mapping[str, Sequence[str]],
) -> None:
    """Of runs that were trained elsewhere."""
    title = f"{len(captions)} methods on {len(references)} test photos"
    _render(path, title=title, summary=summary, examples=examples(captions, references, None))


def write_gallery(
    path: Path,
    method: str,
    scores: pd.DataFrame,
    findings: pd.DataFrame | None,
    photo_folder: Path,
    notes: Sequence[str],
    review_command: str = "",
) -> None:
    _render(
        path,
        title=f"{len(scores)} pairs",
        summary=Summary("", warnings(notes)),
        histograms=_pictures(histogram_charts({method: scores})),
        gallery=gallery(method, scores, findings, photo_folder),
        review_command=review_command,
    )


def _retrieval(tables: Tables, photo_folder: Path) -> Shown:
    extremes = {}
    for (measure, end), own in tables["extremes"].groupby(["measure", "end"], sort=False):
        is_photo = own["direction"] == IMAGE_TO_TEXT
        extremes[f"The {end} uncertain searches, by {measure}"] = {
            "photos": pictured(own.loc[is_photo, ["image"]], photo_folder),
            "captions": own["caption"][~is_photo].tolist(),
        }
    has_domains = "domain_queries" in tables
    return {
        "summary": retrieval_summary(tables),
        "rejection": _pictures(rejection_charts(tables["rejection"]), REJECTION_HEIGHT),
        "extremes": extremes,
        "domains": has_domains and _pictures(domain_charts(tables["domain_queries"])),
    }


def _pictures(charts: Charts, height: float = HEIGHT) -> dict[str, str]:
    """Each title stays text."""
    return {
        title: data_url(png(figure_of({"": chart}, height)), "png")
        for title, chart in charts.items()
    }


def _render(path: Path, **parts: Any) -> None:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    write_text(path, template.render(parts))


def _write_for_papers(folder: Path, scores: Section, figures: Mapping[str, Figure]) -> None:
    """The table of scores as Markdown and LaTeX, and the charts as SVG."""
    rows = [scores.columns, *([row.get(c, "") for c in scores.columns] for row in scores.rows)]
    for name, style, escape in (("md", "pipe", _markdown), ("tex", "latex_raw", _latex)):
        head, *body = ([escape(printable(cell)) for cell in row] for row in rows)
        alignment = ["left"] + ["right"] * (len(head) - 1)
        table = tabulate(body, head, style, disable_numparse=True, colalign=alignment)
        write_text(folder / f"scores.{name}", f"{table}\n")
    for name, figure in figures.items():
        write_bytes(folder / f"{name}.svg", svg(figure))


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    named = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
    named |= {"<": "textless", ">": "textgreater", "±": "textpm"}
    spelt = {c: f"\\{name}{{}}" for c, name in named.items()} | {c: f"\\{c}" for c in "&%$#_{}"}
    return text.translate(str.maketrans(spelt | {"[": "{[}"}))
