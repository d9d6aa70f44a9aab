"""The verdicts in words, and as metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from ..study.verdict import GAIN_KEYS, Scores, Verdict, compare_methods, controls_among
from .sections import Section, figure, listed, rounded

SOONER = {"better": "sooner", "worse": "later", "cannot tell": "cannot tell"}
MOST_VALUES = 30  # of `report.by`, the most frequent first


@dataclass(frozen=True)
class Standings:
    """The verdicts of every two methods, by one measure."""

    verdicts: Sequence[Verdict]
    controls: Sequence[str]  # the answer is about the first
    metric: str = "CIDEr"

    @classmethod
    def judged(cls, scores: Scores, groups: pd.Series, metric: str, baseline: str | None) -> Self:
        controls = controls_among(list(scores), baseline)
        return cls(compare_methods(scores, groups, baseline), controls, metric)

    def of(self, method: str, control: str) -> Verdict | None:
        both_ways = (v for verdict in self.verdicts for v in (verdict, verdict.reversed()))
        return next((v for v in both_ways if (v.method, v.control) == (method, control)), None)

    @property
    def reference(self) -> str:
        return "plain training" if self.controls[0] == "vanilla" else self.controls[0]

    def against(self, control: str) -> list[Verdict]:
        """The largest gain first."""
        own = (verdict for verdict in self.verdicts if verdict.control == control)
        return sorted(own, key=lambda verdict: -verdict.difference)

    def ranked(self, outcome: str | None = None) -> list[Verdict]:
        """Those against the first control that have this outcome, or all. The best is first."""
        return [v for v in self.against(self.controls[0]) if outcome in (None, v.outcome)]

    @property
    def leader(self) -> Verdict:
        return (self.ranked("better") or self.ranked())[0]

    def of_the_leaders(self) -> Verdict | None:
        """The leader against the best of the others."""
        others = [verdict.method for verdict in self.ranked() if verdict is not self.leader]
        return self.of(self.leader.method, others[0]) if others else None

    def shown(self) -> list[Verdict]:
        """Each method against the controls, and the two leaders."""
        first, *further = map(self.against, self.controls)
        leaders = self.of_the_leaders()
        if leaders and not {leaders.method, leaders.control} & {*self.controls}:
            first.append(leaders)
        return [*first, *(verdict for own in further for verdict in own)]

    def gap(self, verdict: Verdict) -> str:
        return gap_text(verdict, self.metric)

    def gaps(self) -> dict[str, str]:
        """Each method's to the first control, for a table."""
        return {v.method: "the same" if v.is_identical else gap_text(v) for v in self.ranked()}

    def gains(self, method: str) -> dict[str, float]:
        """The same gap, for a metrics file."""
        own = [interval_metrics(verdict) for verdict in self.ranked() if verdict.method == method]
        return dict(zip(GAIN_KEYS, own[0].values(), strict=False)) if own else {}


def answer(standings: Standings) -> str:
    """Who won and by how much, in a few sentences."""
    if not standings.verdicts:
        return f"Only {standings.controls[0]} was trained. List more methods to compare it with."
    leader, reference = standings.leader, standings.reference
    if leader.margin is None:
        cause = {
            "seeds": "with one seed, seed noise is unmeasured",
            "photos": "all test photos are of one group",
        }[str(leader.short_of)]
        scored = f"{leader.method} scored {standings.gap(leader)} against {reference}"
        return f"There is no winner yet: {cause}. Here, {scored}."
    winners, losers = standings.ranked("better"), standings.ranked("worse")
    if losers == standings.ranked():
        return (
            f"No method helps here: {reference} beats {listed([v.method for v in losers])}. "
            f"The closest is at {standings.gap(leader)}."
        )
    if winners:
        sentences = [f"{leader.method} beats {reference}, by {standings.gap(leader)}."]
        if others := [verdict.method for verdict in winners[1:]]:
            sentences.append(f"So {'do' if others[1:] else 'does'} {listed(others)}.")
        if second := standings.of_the_leaders():
            is_ahead = second.outcome == "better"
            beats = "also beats the next best," if is_ahead else "cannot be told apart from"
            sentences.append(f"{leader.method} {beats} {second.control}.")
    elif all(verdict.is_identical for verdict in standings.verdicts):
        sentences = ["All methods got the very same scores."]
    else:
        closest = min(standings.ranked("cannot tell"), key=lambda verdict: verdict.is_identical)
        at = f"{closest.method} comes closest, at {standings.gap(closest)}"
        sentences = [f"No method is shown to beat {reference}: {at}."]
    if names := [verdict.method for verdict in losers]:
        sentences.append(f"{listed(names)} {'do' if names[1:] else 'does'} worse than {reference}.")
    return " ".join(sentences)


def sooner_answer(standings: Standings) -> str:
    if not standings.ranked():
        return "The runs do not share enough validations to tell which method learns sooner."
    if standings.leader.short_of == "seeds" and standings.leader.margin is None:
        return "With one seed, there is no telling which method learns sooner."
    sooner, later = ([v.method for v in standings.ranked(own)] for own in ("better", "worse"))
    sentences = [
        f"{listed(names)} learn{'' if names[1:] else 's'} {when} than {standings.reference}."
        for names, when in ((sooner, "sooner"), (later, "later"))
        if names
    ]
    none = [] if sooner else [f"No method is shown to learn sooner than {standings.reference}."]
    return " ".join([*none, *sentences])


def verdict_section(standings: Standings) -> Section:
    note = "There are no intervals. They need several seeds, and several groups of test photos."
    if standings.leader.margin is not None:
        note = (
            "Brackets hold 95% intervals, which cover the seeds and the test photos. They hold "
            f"together for each method against {standings.reference}, and for the two leaders."
        )
    points = [sentence(verdict, standings.metric) for verdict in standings.shown()]
    return Section("Which is better?", points=points, note=note)


def sentence(verdict: Verdict, metric: str = "CIDEr", is_of_speed: bool = False) -> str:
    method, control, gap = verdict.method, verdict.control, gap_text(verdict, metric)
    if verdict.is_identical:
        return f"{method} against {control}: both got the very same scores."
    if verdict.outcome != "cannot tell":
        outcome = f"learns {SOONER[verdict.outcome]}" if is_of_speed else f"is {verdict.outcome}"
        return f"{method} {outcome} than {control}: {gap}."
    advice = " Settling it would take more test photos." * (verdict.short_of == "photos")
    if verdict.seeds_needed:
        advice = f" A gap of this size takes at least {verdict.seeds_needed} seeds."
    return f"{method} against {control}: {gap}. Cannot tell.{'' if is_of_speed else advice}"


def gap_text(verdict: Verdict, metric: str = "") -> str:
    gap, margin = verdict.difference, verdict.margin
    scale = abs(gap) + (margin or 0)
    text = f"{figure(gap, scale, '+')} {metric}".strip()
    if margin is None:
        return text
    return f"{text} ({figure(gap - margin, scale, '+')} to {figure(gap + margin, scale, '+')})"


def photos_in(groups: pd.Series) -> str:
    related = f", which count as {groups.nunique()} groups of related photos"
    return (
        f"{len(groups)} photos{related if groups.duplicated().any() else ', none of them related'}"
    )


def by_value(
    scores: Scores, groups: pd.Series, values: pd.Series, metric: str, baseline: str | None
) -> tuple[Section, dict[str, Any]]:
    """The scores and verdicts for each value of a column, to show and as metrics."""
    control, column = controls_among(list(scores), baseline)[0], str(values.name)
    values = values[scores[control].columns]
    commonest = values.value_counts().iloc[:MOST_VALUES]
    rows, decided, metrics = [], [], {}
    for value, photos in commonest.items():
        own = {method: runs.loc[:, values == value] for method, runs in scores.items()}
        name, means = str(value or "(empty)"), {m: r.mean(axis=1).mean() for m, r in own.items()}
        verdicts = compare_methods(own, groups, baseline, len(commonest))
        gaps = [verdict for verdict in verdicts if verdict.control == control]
        row = {column: name, "Test photos": str(photos)} | {m: figure(s) for m, s in means.items()}
        rows.append(row | {f"Gap of {v.method}": gap_text(v) for v in gaps})
        decided += [f"{name}: {sentence(v, metric)}" for v in gaps if v.outcome != "cannot tell"]
        metrics[name] = {
            "scores": {method: rounded(mean) for method, mean in means.items()},
            "verdicts": as_metrics(verdicts),
        }
    note = (
        f"Scores are in {metric}, and gaps are against {control}. The 95% intervals hold for all "
        f"rows together. Only the {MOST_VALUES} commonest values can have one."
    )
    return Section(f"By {column}", rows=rows, points=decided, note=note), metrics


def change_section(verdicts: Sequence[Verdict], metric: str, old: str, new: str) -> Section:
    words = {"better": "better", "worse": "worse", "cannot tell": "may be noise"}
    rows = [
        {"Method": v.method, f"Change in {metric}": gap_text(v)}
        | {"Verdict": "the same" if v.is_identical else words[v.outcome]}
        for v in verdicts
    ]
    note = "Runs are paired by seed. Brackets hold 95% intervals, which hold for all rows together."
    return Section(f"{new} against {old}", rows=rows, note=note)


def as_metrics(
    verdicts: Sequence[Verdict], sooner: Sequence[Verdict] = ()
) -> dict[str, dict[str, Any]]:
    metrics: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        own = interval_metrics(verdict) | {"verdict": verdict.outcome}
        needs = {"short_of": verdict.short_of, "seeds_needed": verdict.seeds_needed}
        own |= {key: value for key, value in needs.items() if value}
        metrics.setdefault(verdict.method, {})[f"vs_{verdict.control}"] = own
    for verdict in sooner:
        own = interval_metrics(verdict) | {"verdict": SOONER[verdict.outcome]}
        metrics[verdict.method][f"vs_{verdict.control}"]["sooner"] = own
    return metrics


def interval_metrics(verdict: Verdict) -> dict[str, Any]:
    values = {"difference": verdict.difference}
    if verdict.margin is not None:
        values["low"] = verdict.difference - verdict.margin
        values["high"] = verdict.difference + verdict.margin
    return {key: rounded(value) for key, value in values.items()}
