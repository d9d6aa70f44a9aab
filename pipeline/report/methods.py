"""What each method of a study is, how soon it learns, and what it costs."""

from collections.abc import Mapping
from statistics import fmean

import pandas as pd

from ..core.methods import Method, describe
from .comparison import Comparison, baseline_label
from .detection import changes
from .sections import Section
from .verdicts import Standings, sentence, sooner_answer

ROLES = {
    "vanilla": "vanilla shows whether a method helps at all",
    "random": "random shows whether it is the order that helps, or just starting with fewer pairs",
}
BASELINES = {
    "constant": "Every photo gets one typical training caption.",
    "nearest": "A photo gets the caption of the most similar training photo.",
    "consensus": "A photo gets the caption on which its ten most similar training photos agree.",
    "shuffled": "The best method's captions, each given to another photo.",
    "untuned": "The pretrained model before fine-tuning.",
}


def methods_section(
    comparison: Comparison, methods: Mapping[str, Method], curricula: Mapping[str, pd.DataFrame]
) -> Section:
    terms = [
        (name, f"{describe(methods[name])} {changes(curricula[name])}".strip())
        for name in comparison.ranked()
    ]
    terms += [(baseline_label(name), BASELINES[name]) for name in comparison.baselines.methods]
    roles = [role for control, role in ROLES.items() if control in comparison.methods]
    note = "A pair is a photo with one caption, and a bucket is a group of pairs that join at once."
    if roles:
        note += f" The control{'s:' if roles[1:] else ''} {', and '.join(roles)}."
    return Section("The methods", terms=terms, note=note)


def sooner_section(comparison: Comparison, standings: Standings) -> Section:
    rows = [
        {
            "Method": method,
            "Validation CIDEr": f"{fmean(run.kept['CIDEr'] for run in runs):.1f}",
            "Step of those weights": f"{fmean(run.kept['step'] for run in runs):.0f}",
            "Last step": f"{fmean(run.last['step'] for run in runs):.0f}",
        }
        for method in comparison.ranked()
        if (runs := comparison.of(method))
    ]
    shown = standings.shown() if standings.ranked() else []
    note = (
        "A method learns sooner than another if its mean validation score is higher over the steps "
        "that both went through."
    )
    answer = sooner_answer(standings) if comparison.methods[1:] else ""
    points = [sentence(verdict, is_of_speed=True) for verdict in shown]
    return Section("Which learns sooner?", answer, rows, points=points, note=note)


def costs(comparison: Comparison, scoring: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """The steps and seconds are means over the seeds that got there."""
    goals = {run.seed: run.curve["CIDEr"].max() for run in comparison.of("vanilla")}
    table = {method: {"scoring_seconds": round(seconds, 1)} for method, seconds in scoring.items()}
    for method, own in table.items():
        runs = comparison.of(method)
        passed = [run.curve[run.curve["CIDEr"] >= goals[run.seed]] for run in runs if goals]
        firsts = [rows.iloc[0] for rows in passed if len(rows)]
        if goals:
            own["seeds_reaching_vanilla"] = len(firsts)
        if firsts:
            own["steps_to_vanilla"] = round(fmean(row["step"] for row in firsts))
            own["seconds_to_vanilla"] = round(fmean(row["seconds"] for row in firsts), 1)
    return table


def cost_section(comparison: Comparison, costs: Mapping[str, Mapping[str, float]]) -> Section:
    training = {m: fmean(run.last["seconds"] for run in comparison.of(m)) for m in costs}
    rows, seeds = [], len(comparison.runs) // len(comparison.methods)
    for method in sorted(costs, key=lambda m: costs[m]["scoring_seconds"] + training[m]):
        own = costs[method]
        row = {
            "Method": method,
            "Scoring": f"{own['scoring_seconds']:.0f} s",
            "Training": f"{training[method]:.0f} s",
        }
        if "seeds_reaching_vanilla" in own:
            row["Reaches vanilla's best in"] = f"{own['seeds_reaching_vanilla']} of {seeds} seeds"
        if "steps_to_vanilla" in own:
            row["Steps until then"] = f"{own['steps_to_vanilla']}"
            row["Time until then"] = f"{own['seconds_to_vanilla']:.0f} s"
        rows.append(row)
    note = (
        "Training is of one run. Scoring, with any rewriting, is paid once for all runs. Each "
        "method is charged for the embeddings that it needs, unless the store held them already."
    )
    if "vanilla" in costs:
        note += " Even an equal method misses vanilla's best validation score about half the time."
    return Section("What does it cost?", rows=rows, note=note)
