"""The verdicts in words, and as metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from ..evaluation.verdict import Verdict
from .sections import Section, listed

DECIMALS = 2
SOONER = {"better": "sooner", "worse": "later", "cannot tell": "cannot tell"}


@dataclass(frozen=True)
class Standings:
    """The verdicts of every two methods, by one measure."""

    verdicts: Sequence[Verdict]
    controls: Sequence[str]  # the answer is about the first

    def of(self, method: str, control: str) -> Verdict:
        both_ways = (v for verdict in self.verdicts for v in (verdict, verdict.reversed()))
        return next(v for v in both_ways if (v.method, v.control) == (method, control))

    @property
    def reference(self) -> str:
        return "plain training" if self.controls[0] == "vanilla" else self.controls[0]

    @property
    def is_one_seed(self) -> bool:
        return self.verdicts[0].margin is None

    def against(self, control: str) -> list[Verdict]:
        """The largest gain first."""
        own = (verdict for verdict in self.verdicts if verdict.control == control)
        return sorted(own, key=lambda verdict: -verdict.difference)

    def ranked(self, outcome: str | None = None) -> list[str]:
        """The methods with this outcome against the first control, or all. The best is first."""
        return [v.method for v in self.against(self.controls[0]) if outcome in (None, v.outcome)]

    @property
    def leader(self) -> str:
        return (self.ranked("better") or self.ranked())[0]

    def shown(self) -> list[Verdict]:
        """Each method against the controls, and the leader against the rest."""
        rest = [m for m in self.ranked() if m not in (*self.controls, self.leader)]
        leaders = [] if self.leader in self.controls else [self.of(self.leader, m) for m in rest]
        first, *further = map(self.against, self.controls)
        return [*first, *leaders, *(verdict for own in further for verdict in own)]


def answer(standings: Standings) -> str:
    """Who won, in one or two sentences."""
    if not standings.verdicts:
        return f"Only {standings.controls[0]} was trained. List more methods to compare it with."
    leader, reference = standings.leader, standings.reference
    gap = standings.of(leader, standings.controls[0])
    if standings.is_one_seed:
        return (
            "There is no winner yet: with one seed, seed noise is unmeasured. In this one run, "
            f"{leader} scored {_above_or_below(gap)} {reference}."
        )
    winners, losers = standings.ranked("better"), standings.ranked("worse")
    if losers == standings.ranked():
        return f"No method helps here: {reference} beats {listed(losers)}."
    if winners:
        first = _of_winners(standings)
    elif all(verdict.is_identical for verdict in standings.verdicts):
        first = "All methods got the very same scores."
    else:
        gap = standings.of(standings.ranked("cannot tell")[0], standings.controls[0])
        first = (
            f"No method is shown to beat {reference}: {gap.method} comes closest, at {_gap(gap)}."
        )
    verb = "do" if losers[1:] else "does"
    return f"{first} {listed(losers)} {verb} worse than {reference}." if losers else first


def _of_winners(standings: Standings) -> str:
    winners, leader = standings.ranked("better"), standings.leader
    others = [method for method in standings.ranked() if method != leader]
    rivals = [method for method in others if standings.of(leader, method).outcome != "better"]
    verb = {1: "beats", 2: "both beat"}.get(len(winners), "all beat")
    won = f"{listed(winners)} {verb} {standings.reference}"
    if not others:
        return f"{won}, by {_gap(standings.of(leader, standings.controls[0]))}."
    if not rivals:
        return f"{won}, and {f'{leader} beats ' if winners[1:] else ''}every other method too."
    if not winners[1:]:
        return f"{won}, but cannot be told apart from {listed(rivals, 'or')}."
    among_winners = {standings.of(*pair).outcome for pair in combinations(winners, 2)}
    if rivals == winners[1:] and among_winners == {"cannot tell"}:
        return f"{won}, and cannot be told apart."
    return f"{won}, and {leader} cannot be told apart from {listed(rivals, 'or')}."


def sooner_answer(standings: Standings) -> str:
    if standings.is_one_seed:
        return "With one seed, there is no telling which method learns sooner."
    sooner, later = standings.ranked("better"), standings.ranked("worse")
    sentences = [
        f"{listed(names)} learn{'' if names[1:] else 's'} {when} than {standings.reference}."
        for names, when in ((sooner, "sooner"), (later, "later"))
        if names
    ]
    none = [] if sooner else [f"No method is shown to learn sooner than {standings.reference}."]
    return " ".join([*none, *sentences])


def verdict_section(standings: Standings, photos: int) -> Section:
    note = "With one seed there are no intervals. Train each method with more seeds."
    if not standings.is_one_seed:
        note = (
            "Each gap is in test CIDEr, with its 95% interval in brackets. The intervals cover "
            f"the seeds and the {photos} test photos, and hold for all pairs of methods together."
        )
    return Section("Which is better?", points=[*map(sentence, standings.shown())], note=note)


def sentence(verdict: Verdict) -> str:
    advice = ""
    if verdict.short_of == "photos":
        advice = " Settling it would take more test photos."
    elif verdict.short_of and verdict.seeds_needed:
        advice = f" About {verdict.seeds_needed} seeds would settle a gap of this size."
    return _sentence(verdict, f"is {verdict.outcome}") + advice


def sooner_sentence(verdict: Verdict) -> str:
    return _sentence(verdict, f"learns {SOONER[verdict.outcome]}")


def _sentence(verdict: Verdict, decided: str) -> str:
    method, control = verdict.method, verdict.control
    if verdict.is_identical:
        return f"{method} against {control}: both got the very same scores."
    if verdict.outcome == "cannot tell":
        return f"{method} against {control}: {_gap(verdict)}. Cannot tell."
    return f"{method} {decided} than {control}: {_gap(verdict)}."


def _gap(verdict: Verdict) -> str:
    gap, margin = verdict.difference, verdict.margin
    interval = "" if margin is None else f" ({gap - margin:+.1f} to {gap + margin:+.1f})"
    return f"{gap:+.1f} CIDEr{interval}"


def _above_or_below(verdict: Verdict) -> str:
    if not verdict.difference:
        return "the same as"
    return f"{abs(verdict.difference):.1f} CIDEr {'above' if verdict.difference > 0 else 'below'}"


def as_metrics(
    verdicts: Sequence[Verdict], sooner: Sequence[Verdict] = ()
) -> dict[str, dict[str, Any]]:
    metrics: dict[str, dict[str, Any]] = {}
    for verdict in verdicts:
        own = _interval(verdict) | {"verdict": verdict.outcome}
        if verdict.short_of:
            own["short_of"] = verdict.short_of
        if verdict.short_of and verdict.seeds_needed:
            own["seeds_needed"] = verdict.seeds_needed
        metrics.setdefault(verdict.method, {})[f"vs_{verdict.control}"] = own
    for verdict in sooner:
        own = _interval(verdict) | {"verdict": SOONER[verdict.outcome]}
        metrics[verdict.method][f"vs_{verdict.control}"]["sooner"] = own
    return metrics


def _interval(verdict: Verdict) -> dict[str, Any]:
    values = {"difference": verdict.difference}
    if verdict.margin is not None:
        values["low"] = verdict.difference - verdict.margin
        values["high"] = verdict.difference + verdict.margin
    return {key: round(value, DECIMALS) for key, value in values.items()}
