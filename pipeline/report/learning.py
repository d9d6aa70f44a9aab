"""How soon each method learns, and what it costs."""

from collections.abc import Mapping

from ..evaluation.budget import Budget
from .comparison import DECIMALS, Comparison
from .sections import Section
from .verdicts import Standings, sooner_answer, sooner_sentence

SOONER = "Which learns sooner?"
Costs = Mapping[str, Mapping[str, float]]


def sooner_section(comparison: Comparison, budget: Budget | None, standings: Standings) -> Section:
    if budget is None:
        rows = [{"Method": m} | comparison.training_row(m) for m in comparison.ranked()]
        answer = "The runs do not share enough validations to tell which method learns sooner."
        return Section(SOONER, answer, rows)
    rows = [
        {"Method": method, "Mean validation CIDEr": f"{means.mean():.1f}"}
        | comparison.training_row(method)
        for method, means in sorted(budget.means.items(), key=lambda item: -item[1].mean())
    ]
    note = (
        f"The mean is of {len(budget.steps)} readings from step {budget.steps[0]} to step "
        f"{budget.steps[-1]}, which every run went through. A method learns sooner if its mean is "
        "higher."
    )
    if not standings.verdicts:
        return Section(SOONER, rows=rows, note=note)
    if not standings.is_one_seed:
        note += " The 95% intervals cover the seeds and the validation photos."
    points = [*map(sooner_sentence, standings.shown())]
    return Section(SOONER, sooner_answer(standings), rows, points=points, note=note)


def with_budget(costs: Costs, budget: Budget | None) -> Costs:
    if budget is None:
        return costs
    steps = {"shared_from_step": int(budget.steps[0]), "shared_to_step": int(budget.steps[-1])}
    return {
        method: {**own, "mean_validation_CIDEr": round(budget.means[method].mean(), DECIMALS)}
        | steps
        for method, own in costs.items()
    }


def cost_section(comparison: Comparison, costs: Costs) -> Section:
    def seconds(method: str) -> float:
        return costs[method]["scoring_seconds"] + comparison.training_seconds(method)

    rows, seeds = [], len(comparison.runs) // len(comparison.methods)
    for method in sorted(costs, key=seconds):
        own = costs[method]
        row = {
            "Method": method,
            "Scoring": f"{own['scoring_seconds']:.0f} s",
            "Training": f"{comparison.training_seconds(method):.0f} s",
        }
        if "seeds_reaching_vanilla" in own:
            row["Reaches vanilla's best in"] = f"{own['seeds_reaching_vanilla']} of {seeds} seeds"
        if "steps_to_vanilla" in own:
            row["Steps until then"] = f"{own['steps_to_vanilla']}"
            row["Time until then"] = f"{own['seconds_to_vanilla']:.0f} s"
        rows.append(row)
    note = (
        "Training is of one seed. Scoring, with any rewriting, is paid once. It leaves out what "
        "was embedded before, and the training of any model that gives the scores."
    )
    if "vanilla" in costs:
        note += " Even an equal method misses vanilla's best validation score about half the time."
    return Section("What does it cost?", rows=rows, note=note)
