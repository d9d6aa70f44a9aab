"""The HTML report and the gallery: one file of bounded size that needs no network."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from PIL import ImageOps

from ..core.files import read_table, write_text
from ..core.methods import Method
from ..curation.findings import is_wrong
from ..curation.reasons import KEEP
from ..pairs.photos import as_jpeg, shrunk
from .comparison import COST_EXPLANATION, Comparison
from .figures import curves_figure, histograms_figure, png
from .retrieval_tables import MEASURES_SHOWN, RELIABILITY_SHOWN, measure_sentences

CURVES_TEMPLATE = Path(__file__).with_name("curves.vl.json")  # for `dvc plots`
BLIND_SCORERS = ("constant", "random")
PAIRS_IN_A_ROW = 12
TEST_PHOTOS = 8
THUMBNAIL = (220, 220)
RETRIEVAL_FIGURES = {
    "rejection": "R@1 as the least sure queries are dropped",
    "extremes": "The most and least uncertain photos and sentences",
    "domains": "Uncertainty in and out of the training domain",
}


@dataclass(frozen=True)
class Conclusions:
    verdicts: Sequence[str]
    costs: list[dict[str, str]]
    detection: list[dict[str, str]]  # of swapped captions


@dataclass(frozen=True)
class Results:
    comparison: Comparison
    test_sets: Mapping[str, Comparison]
    methods: Mapping[str, Method]
    curricula: Mapping[str, pd.DataFrame]  # each method's scores and buckets
    test_captions: Mapping[str, pd.DataFrame]  # of each method's first seed
    references: Mapping[str, Sequence[str]]
    retrieval: Path | None  # the folder of its evaluation
    conclusions: Conclusions
    findings: Mapping[str, pd.DataFrame]  # of the `training` pairs and the `references`, if made


def write_report(
    path: Path, title: str, results: Results, photo_folder: Path, notes: Sequence[str]
) -> None:
    score_of = {name: method.score for name, method in results.methods.items()}
    scored = {
        m: pairs for m, pairs in results.curricula.items() if score_of[m] not in BLIND_SCORERS
    }
    # A measure of the match, if there is one: the others also find a long or unusual caption hard.
    shown = max(scored, key=lambda method: score_of[method].startswith("simi"), default=None)
    captions = {m: rows.set_index("image")["caption"] for m, rows in results.test_captions.items()}
    _render(
        path,
        title=title,
        notes=[*results.comparison.caveats(), *notes],
        methods=results.comparison.rows(),
        conclusions=results.conclusions,
        references=_references(results.findings.get("references"), photo_folder),
        cost_explanation=COST_EXPLANATION,
        test_sets={name: part.score_rows() for name, part in results.test_sets.items()},
        curves=_data_url(png(curves_figure(results.comparison.curves()))),
        histograms=_data_url(png(histograms_figure(scored))) if scored else None,
        gallery=_gallery(shown, scored[shown], results.findings.get("training"), photo_folder)
        if shown
        else None,
        examples=_examples(captions, results.references, photo_folder),
        retrieval=_retrieval(results.retrieval) if results.retrieval else None,
    )


def write_comparison(
    path: Path,
    comparison: Comparison,
    verdicts: Sequence[str],
    captions: Mapping[str, Mapping[str, str]],
    references: Mapping[str, Sequence[str]],
    notes: Sequence[str],
) -> None:
    """Of runs that were trained elsewhere."""
    _render(
        path,
        title=f"{len(comparison.runs)} runs on {len(references)} test photos",
        notes=notes,
        methods=comparison.score_rows(),
        conclusions=Conclusions(verdicts, [], []),
        examples=_examples(captions, references, None),
    )


def _examples(
    captions: Mapping[str, Any], references: Mapping[str, Sequence[str]], photo_folder: Path | None
) -> list[dict[str, Any]]:
    images = list(references)
    return [
        {
            "image": image,
            "picture": photo_folder and _thumbnail(photo_folder / image),
            "reference": references[image][0],
            "captions": {method: own[image] for method, own in captions.items()},
        }
        for image in images[:: max(1, len(images) // TEST_PHOTOS)][:TEST_PHOTOS]
    ]


def write_gallery(
    path: Path,
    method: str,
    scores: pd.DataFrame,
    findings: pd.DataFrame | None,
    photo_folder: Path,
    notes: Sequence[str],
) -> None:
    histograms = _data_url(png(histograms_figure({method: scores})))
    gallery = _gallery(method, scores, findings, photo_folder)
    _render(path, title=f"{len(scores)} pairs", notes=notes, histograms=histograms, gallery=gallery)


def _gallery(
    method: str, scores: pd.DataFrame, findings: pd.DataFrame | None, photo_folder: Path
) -> dict[str, Any]:
    """`findings` has the rows of `scores`."""
    wrong = pd.Series(False, scores.index) if findings is None else is_wrong(findings)
    scores = scores.assign(reason="" if findings is None else findings["reason"].where(wrong, ""))
    rows = {
        "Probably wrong": scores[wrong].nlargest(PAIRS_IN_A_ROW, "difficulty"),
        "Hardest": scores[~wrong].nlargest(PAIRS_IN_A_ROW, "difficulty"),
        "Easiest": scores.nsmallest(PAIRS_IN_A_ROW, "difficulty"),
    }
    return {
        "method": method,
        "pairs": len(scores),
        "wrong": None if findings is None else int(wrong.sum()),
        "rows": {heading: _pictured(pairs, photo_folder) for heading, pairs in rows.items()},
    }


def _references(findings: pd.DataFrame | None, photo_folder: Path) -> dict[str, Any] | None:
    if findings is None:
        return None
    doubted = findings[findings["action"] != KEEP]
    worst = _pictured(doubted.nlargest(PAIRS_IN_A_ROW, "doubt"), photo_folder)
    return {"all": len(findings), "doubted": len(doubted), "worst": worst}


def _pictured(pairs: pd.DataFrame, photo_folder: Path) -> list[dict[Any, Any]]:
    return [
        p | {"picture": _thumbnail(photo_folder / p["image"])} for p in pairs.to_dict("records")
    ]


def _retrieval(folder: Path) -> dict[str, Any]:
    files = {
        heading: folder / "plots" / f"{name}.png" for name, heading in RETRIEVAL_FIGURES.items()
    }
    has_domains = (folder / "domains.parquet").is_file()
    measures = read_table(folder / "measures.parquet")
    reliability = read_table(folder / "reliability.parquet")[RELIABILITY_SHOWN]
    return {
        "measures": measures[MEASURES_SHOWN].round(1).to_dict("records"),
        "winners": measure_sentences(measures),
        "reliability": reliability.round(
            dict.fromkeys(reliability, 1) | {"absent_auroc": 2}
        ).to_dict("records"),
        "table": read_table(folder / "table.parquet").round(1).to_dict("records"),
        "domains": read_table(folder / "domains.parquet").round(2).to_dict("records")
        if has_domains
        else [],
        "figures": {
            heading: _data_url(f.read_bytes()) for heading, f in files.items() if f.is_file()
        },
    }


def _thumbnail(path: Path) -> str:
    padded = ImageOps.pad(shrunk(path, max(THUMBNAIL)), THUMBNAIL, color="white")
    return _data_url(as_jpeg(padded, 80), "jpeg")


def _data_url(picture: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def _render(path: Path, **parts: Any) -> None:
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    write_text(path, template.render(parts))
