"""What each method costs: its scoring, and the training until it matches vanilla."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from .comparison import Run

COST_EXPLANATION = (
    "Steps and seconds are until validation first reaches the best of vanilla with the same seed.\n"
    "Scoring leaves out what was already in the store, and the training of any teacher."
)


def costs(runs: Sequence[Run], scoring: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """The steps and seconds are means over the seeds that got there."""
    goals = {run.seed: run.best["CIDEr"] for run in runs if run.method == "vanilla"}
    table = {method: {"scoring_seconds": round(seconds, 1)} for method, seconds in scoring.items()}
    for method, own in table.items() if goals else ():
        passed = [r.curve[r.curve["CIDEr"] >= goals[r.seed]] for r in runs if r.method == method]
        firsts = [rows.iloc[0] for rows in passed if len(rows)]
        own["seeds_reaching_vanilla"] = len(firsts)
        if firsts:
            own["steps_to_vanilla"] = round(fmean(row["step"] for row in firsts))
            own["seconds_to_vanilla"] = round(fmean(row["seconds"] for row in firsts), 1)
    return table


def cost_rows(table: Mapping[str, Mapping[str, float]], seeds: int) -> list[dict[str, str]]:
    rows = []
    for method, own in table.items():
        row = {"method": method, "scoring seconds": f"{own['scoring_seconds']:.0f}"}
        if "seeds_reaching_vanilla" in own:
            row["reaches vanilla"] = f"{own['seeds_reaching_vanilla']} of {seeds} seeds"
        if "steps_to_vanilla" in own:
            row["steps"] = f"{own['steps_to_vanilla']}"
            row["seconds"] = f"{own['seconds_to_vanilla']:.0f}"
        rows.append(row)
    return rows
