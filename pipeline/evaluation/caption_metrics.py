"""BLEU-4, METEOR, ROUGE-L, CIDEr and SPICE as pycocoevalcap has them, `overlap`, and plug-ins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from rapidfuzz.distance import LCSseq

from ..core.errors import InputError
from ..core.plugin_numbers import numbers_from
from ..core.plugins import METRIC, Plugin, Plugins
from .java_metrics import Meteor, MetricUnavailableError, spice_score
from .references import References, Tokenised

METRICS = ["BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "SPICE"]
DECIDING = ["CIDEr", "BLEU-4", "ROUGE-L", "overlap"]  # which give each photo a score
BETA = 1.2  # ROUGE-L's weight of recall

_cooked = lru_cache(2**13)(cook_refs)  # every run of a fold has the same references


class Metric(NamedTuple):
    """The one that a verdict is on."""

    name: str
    plugin: Plugin | None = None


def metric_named(name: str, plugins: Plugins) -> Metric:
    if name not in (valid := [*DECIDING, *(own for kind, own in plugins if kind == METRIC)]):
        raise InputError(f"There is no metric {name!r}. Valid metrics: {', '.join(valid)}.")
    return Metric(name, plugins.get((METRIC, name)))


@dataclass(frozen=True)
class Scores:
    """Times 100, but for a plug-in's."""

    overall: dict[str, float]
    by_image: dict[str, list[float]]  # whose mean is the overall score
    left_out: dict[str, str]  # each metric that could not run, with the reason

    def notes(self) -> list[str]:
        return [f"{metric} is left out: {reason}." for metric, reason in self.left_out.items()]


def score_captions(
    captions: Mapping[str, str],
    references: References,
    meteor: Meteor | None,
    chosen: Metric | None = None,
    photos: Callable[[], pd.DataFrame] = pd.DataFrame,
) -> Scores:
    """Several calls may share the slow start of `meteor`. Without it, no Java is run.

    A plug-in gets `photos`, which has a row for each of the references' images.
    """
    inputs, left_out = references.paired_with(captions), {}
    by_image = {
        "BLEU-4": _bleu_shares(*inputs),
        "ROUGE-L": [_rouge(inputs[1][image][0], own) for image, own in inputs[0].items()],
    }
    if len(references.images) > 1 and any(map(any, inputs[0].values())):
        by_image["CIDEr"] = references.cider_by_image(captions)
        if chosen and chosen.name == "overlap":
            by_image["overlap"] = references.overlaps(captions)
    else:
        left_out["CIDEr"] = "it weighs words by their rarity, so it needs those of several images"
    if chosen and chosen.plugin:
        rows = photos().assign(caption=[captions[image] for image in references.images])
        by_image[chosen.name] = numbers_from(chosen.plugin, rows, "photo").tolist()
    overall = {metric: fmean(values) for metric, values in by_image.items()}
    in_java = {"METEOR": meteor.score, "SPICE": spice_score} if meteor else {}
    if not meteor:
        left_out |= dict.fromkeys(("METEOR", "SPICE"), "evaluate.java_metrics is false")
    for metric, score in in_java.items():
        try:
            overall[metric] = 100 * score(*inputs)
        except MetricUnavailableError as reason:
            left_out[metric] = str(reason)
    in_order = {metric: overall[metric] for metric in (*METRICS, *overall) if metric in overall}
    return Scores(in_order, by_image, left_out)


def _rouge(caption: str, references: list[str]) -> float:
    """pycocoevalcap finds the longest common subsequence in Python, which is far slower."""
    words, others = caption.split(" "), [own.split(" ") for own in references]
    common = [LCSseq.similarity(words, own) for own in others]
    precision = max(common) / len(words)
    recall = max(length / len(own) for length, own in zip(common, others, strict=True))
    return recall and 100 * (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _bleu_shares(references: Tokenised, captions: Tokenised) -> list[float]:
    """BLEU is one figure for all photos. These have it as their mean, and each photo's pull on it
    as their spread (the jackknife's pseudo-values)."""
    cooked = (
        cook_test(captions[image][0], _cooked(tuple(own)), "closest")
        for image, own in references.items()
    )
    counts = np.array([[c["testlen"], c["reflen"], *c["correct"], *c["guess"]] for c in cooked])

    def bleu(totals: np.ndarray) -> np.ndarray:
        tiny, small = 1e-15, 1e-9  # pycocoevalcap's
        precision = np.prod((totals[:, 2:6] + tiny) / (totals[:, 6:] + small), 1) ** (1 / 4)
        brevity = np.exp(np.minimum(0, 1 - (totals[:, 1] + small) / (totals[:, 0] + tiny)))
        return np.asarray(100 * precision * brevity)

    without = bleu(counts.sum(0) - counts)
    return list(
        (bleu(counts.sum(0)[None]) + (len(counts) - 1) * (without.mean() - without)).tolist()
    )
