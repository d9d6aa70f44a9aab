"""BLEU-4, METEOR, ROUGE-L and CIDEr from pycocoevalcap, times 100."""

from collections.abc import Mapping
from dataclasses import dataclass

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from .meteor import MetricUnavailableError, meteor_score
from .references import References


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float]
    cider_by_image: dict[str, float]
    left_out: dict[str, str]  # each metric that could not run, with the reason


def score_captions(captions: Mapping[str, str], references: References) -> Scores:
    inputs = references.paired_with(captions)
    overall = {"BLEU-4": Bleu(4).compute_score(*inputs, verbose=0)[0][3]}
    left_out = {}
    try:
        overall["METEOR"] = meteor_score(*inputs)
    except MetricUnavailableError as reason:
        left_out["METEOR"] = str(reason)
    overall["ROUGE-L"] = Rouge().compute_score(*inputs)[0]
    overall["CIDEr"], by_image = Cider().compute_score(*inputs)
    return Scores(
        {metric: 100 * float(value) for metric, value in overall.items()},
        dict(zip(references.images, (100 * by_image).tolist(), strict=True)),
        left_out,
    )
