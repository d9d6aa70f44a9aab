"""What a study's report opens with: whether it worked at all, who won, and how it was run."""

from collections.abc import Collection
from statistics import fmean

import pandas as pd

from ..captioning.hyperparameters import Recipe
from ..study.baselines import CONSENSUS, CONSTANT, NEAREST, SHUFFLED, UNTUNED
from ..study.budget import Budget
from ..study.results import Results
from ..study.verdict import is_ahead, judge
from .comparison import Comparison
from .sections import figure, listed
from .verdicts import Standings, answer, gap_text, photos_in

MUCH_LONGER = 1.25
FEWEST_GROUPS = 10  # on fewer, even a good captioner is not clearly ahead of anything
FINE_TUNING = "dvc exp run $(cat recipes/pretrained.txt)"


def failure(
    comparison: Comparison,
    results: Results,
    baselines: Results,
    collapsed: Collection[str],
    recipe: Recipe,
    budget: Budget,
) -> str:
    """Empty unless even the best method's captions are useless. Then no gap counts."""
    leader, scores = comparison.ranked()[0], results.scores
    if (groups := results.groups()).nunique() < FEWEST_GROUPS:
        groups = groups.index.to_series()

    def beats(baseline: str) -> bool:
        return is_ahead(scores[leader] - baselines.scores[baseline], groups)

    def no_more_than(what: str, baseline: str) -> str:
        return (
            f"The best captions score {figure(comparison.score(leader))} {results.metric}, which "
            f"is not clearly more than {what} ({figure(comparison.baselines.score(baseline))})."
        )

    if leader in collapsed:
        cause = f"even the captions of the best method, {leader}, have collapsed."
    elif not beats(SHUFFLED):
        evidence = no_more_than("the same captions shuffled among the photos", SHUFFLED)
        cause = f"the captioner seems to have learnt nothing from the photos. {evidence}"
    elif not beats(CONSTANT):
        evidence = no_more_than("one caption for all photos", CONSTANT)
        cause = f"the captioner has learnt too little. {evidence}"
    else:
        return ""
    command = FINE_TUNING
    if recipe.model.is_pretrained:
        command = f"dvc exp run -S train.max_steps={4 * budget.steps}"
    return f"There is no winner, since {cause} Try next: {command}"


def fair_answer(standings: Standings, comparison: Comparison) -> str:
    """With what else may explain a win, which only `train.stop: patience` leaves open."""
    sentences = [answer(standings)]
    pairs = [(v.method, v.control) for v in standings.ranked("better")]
    for winner, loser in pairs or [(v.control, v.method) for v in standings.ranked("worse")]:
        won, lost = (fmean(run.last["step"] for run in comparison.of(m)) for m in (winner, loser))
        if won > MUCH_LONGER * lost:
            sentences.append(
                f"But {winner} trained for {won:.0f} steps, and {loser} for {lost:.0f}."
            )
        runs = comparison.of(winner)
        if early := sum(run.kept["phase"] < run.kept["phases"] for run in runs):
            sentences.append(
                f"In {early} of {len(runs)} runs, the weights that {winner} kept had not seen "
                "every bucket, so it acted as a filter."
            )
    advice = ["For a fair comparison, set train.stop to budget."] if sentences[1:] else []
    return " ".join([*dict.fromkeys(sentences), *advice])


def stronger_baselines(comparison: Comparison, results: Results, baselines: Results) -> list[str]:
    leader, others = comparison.ranked()[0], comparison.baselines
    copying = max((NEAREST, CONSENSUS), key=others.score)
    deeds = {copying: "Copying captions from the nearest photos", UNTUNED: "The untuned model"}
    sentences = []
    for name, deed in deeds.items():
        if name in others.methods and others.score(name) > comparison.score(leader):
            gaps = baselines.scores[name] - results.scores[leader]
            verdict = judge(name, leader, gaps, results.groups())
            doubt = "" if verdict.outcome == "better" else ", which may be noise"
            gap = gap_text(verdict, results.metric)
            sentences.append(f"{deed} scores higher than every trained model, by {gap}{doubt}.")
    return sentences


def design(seeds: int, folds: int, groups: pd.Series, recipe: Recipe, budget: Budget) -> str:
    """`groups` has each tested photo's."""
    runs = f"{seeds} runs" if seeds > 1 else "one run"
    on = (
        f"{f'{seeds} of ' * (seeds < folds)}{folds} rotating folds"
        if folds > 1
        else "one fixed split"
    )
    pairs = f"{budget.steps} steps of {recipe.train.batch_pairs} pairs"
    if recipe.train.stop == "patience":
        steps = f"A run stops when validation stalls, or after {pairs}, and keeps its best weights."
    else:
        chosen = ", a budget chosen on plain training's validation" if budget.tried else ""
        steps = f"Every run takes {pairs}{chosen}, and its last weights are tested."
    return f"Each method has {runs} on {on}. They test {photos_in(groups)}. {steps}"


def confirmation(standings: Standings, recipe: Recipe) -> str:
    """A small captioner's winner need not win with a large one."""
    if recipe.model.is_pretrained or not standings.ranked("better"):
        return ""
    methods = ",".join(dict.fromkeys([*standings.controls, standings.leader.method]))
    return f"To confirm the winner by fine-tuning, run: {FINE_TUNING} -S 'methods=[{methods}]'"


def unfinished_plans(comparison: Comparison) -> list[str]:
    short = [run.method for run in comparison.runs if run.last["phase"] < run.last["phases"]]
    names = listed([*dict.fromkeys(short)]) if short else ""
    note = (
        f"{len(short)} run(s) of {names} reached train.max_steps before their last bucket joined."
    )
    return [note] if short else []
