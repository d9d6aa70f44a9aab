"""BLEU-4, METEOR, ROUGE-L, CIDEr and SPICE from pycocoevalcap, times 100."""

from collections.abc import Mapping
from dataclasses import dataclass

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from .java_metrics import Meteor, MetricUnavailableError, spice_score
from .references import References

METRICS = ["BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "SPICE"]


@dataclass(frozen=True)
class Scores:
    overall: dict[str, float]
    cider_by_image: dict[str, float]
    left_out: dict[str, str]  # each metric that could not run, with the reason

    def notes(self) -> list[str]:
        return [f"{metric} is left out: {reason}." for metric, reason in self.left_out.items()]


def score_captions(
    captions: Mapping[str, str], references: References, meteor: Meteor | None
) -> Scores:
    """Several calls may share the slow start of `meteor`. Without it, no Java is run."""
    inputs = references.paired_with(captions)
    overall = {
        "BLEU-4": Bleu(4).compute_score(*inputs, verbose=0)[0][3],
        "ROUGE-L": Rouge().compute_score(*inputs)[0],
    }
    left_out, by_image = {}, {}
    if len(references.images) > 1 and any(map(any, inputs[0].values())):
        overall["CIDEr"], ciders = Cider().compute_score(*inputs)
        by_image = dict(zip(references.images, (100 * ciders).tolist(), strict=True))
    else:
        left_out["CIDEr"] = "it weighs words by their rarity, so it needs those of several images"
    in_java = {"METEOR": meteor.score, "SPICE": spice_score} if meteor else {}
    if not meteor:
        left_out |= dict.fromkeys(("METEOR", "SPICE"), "evaluate.java_metrics is false")
    for metric, score in in_java.items():
        try:
            overall[metric] = score(*inputs)
        except MetricUnavailableError as reason:
            left_out[metric] = str(reason)
    return Scores({m: 100 * float(overall[m]) for m in METRICS if m in overall}, by_image, left_out)
