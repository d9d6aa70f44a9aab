"""The verdicts in words, and as metrics."""

from collections.abc import Sequence
from typing import Any

from ..evaluation.verdict import MOST_SEEDS, Verdict

DECIMALS = 2


def sentence(verdict: Verdict) -> str:
    method, control, difference = verdict.method, verdict.control, verdict.difference
    if verdict.margin is None:
        return f"{method} against {control}: {difference:+.1f} CIDEr. Cannot tell."
    low, high = difference - verdict.margin, difference + verdict.margin
    measured = f"{difference:+.1f} CIDEr ({low:+.1f} to {high:+.1f})"
    if verdict.outcome != "cannot tell":
        return f"{method} is {verdict.outcome} than {control}: {measured}."
    if not (verdict.margin or difference):
        return f"{method} against {control}: both got the very same scores."
    if verdict.few_photos:
        advice = f"The {verdict.few_photos} test photos are what limits this: test on more."
    elif verdict.seeds_needed:
        advice = f"About {verdict.seeds_needed} seeds would settle a gap of this size."
    else:
        advice = f"Even {MOST_SEEDS} seeds would not settle so small a gap on these test photos."
    return f"{method} against {control}: {measured}. Cannot tell. {advice}"


def explanation(verdicts: Sequence[Verdict]) -> str:
    if not verdicts:
        return "There is no verdict: it needs vanilla, random or report.baseline, and one more."
    if verdicts[0].margin is None:
        return "With one seed, seed noise is unmeasured, so there is no winner. List more seeds."
    return (
        "The 95% intervals cover seeds and test photos, and hold for all "
        f"{len(verdicts)} comparison(s) together."
    )


def as_metrics(verdicts: Sequence[Verdict]) -> dict[str, dict[str, Any]]:
    metrics: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        own: dict[str, Any] = {"difference": round(verdict.difference, DECIMALS)}
        if verdict.margin is not None:
            own["low"] = round(verdict.difference - verdict.margin, DECIMALS)
            own["high"] = round(verdict.difference + verdict.margin, DECIMALS)
        own["verdict"] = verdict.outcome
        if verdict.outcome == "cannot tell" and verdict.seeds_needed:
            own["seeds_needed"] = verdict.seeds_needed
        metrics.setdefault(verdict.method, {})[f"vs_{verdict.control}"] = own
    return metrics
