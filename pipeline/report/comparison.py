"""Each method's runs, summarised over seeds, and what each method costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import pandas as pd
from tabulate import tabulate

DECIMALS = 2
UNTUNED = "untuned"
COST_EXPLANATION = (
    "Steps and seconds are until validation first reaches the best of vanilla with the same seed.\n"
    "Scoring leaves out what was already in the store, and the training of any teacher."
)


@dataclass(frozen=True)
class Run:
    method: str
    seed: int
    test_scores: dict[str, float]
    curve: pd.DataFrame  # empty for a run that was trained elsewhere

    @property
    def best(self) -> pd.Series:
        """The validation whose checkpoint was kept: the first with the highest CIDEr."""
        return self.curve.iloc[int(self.curve["CIDEr"].argmax())]

    @property
    def last(self) -> pd.Series:
        return self.curve.iloc[-1]


class Comparison:
    def __init__(self, runs: Sequence[Run], untuned: Mapping[str, float] | None = None) -> None:
        """`untuned` has the test scores of a pretrained captioner as it comes."""
        self.runs, self.untuned = runs, untuned
        self.methods = list(dict.fromkeys(run.method for run in runs))

    def test_scores(self, method: str) -> dict[str, float]:
        return {
            metric: round(fmean(values), DECIMALS)
            for metric, values in self._scores_by_seed(method).items()
        }

    def validation_scores(self) -> dict[str, dict[str, float]]:
        return {
            method: {"CIDEr": round(fmean(run.best["CIDEr"] for run in self._of(method)), DECIMALS)}
            for method in self.methods
        }

    def curves(self) -> pd.DataFrame:
        labelled = {(run.method, run.seed): run.curve for run in self.runs}
        curves = pd.concat(labelled, names=["method", "seed", "row"]).droplevel("row").reset_index()
        return curves.round({"seconds": 1, "loss": 4, "CIDEr": DECIMALS}).astype({"merged": int})

    def rows(self) -> list[dict[str, str]]:
        trained = [self._scores_row(method) | self._training_row(method) for method in self.methods]
        return [*trained, *self._untuned_rows()]

    def score_rows(self) -> list[dict[str, str]]:
        return [*map(self._scores_row, self.methods), *self._untuned_rows()]

    def _untuned_rows(self) -> list[dict[str, str]]:
        scores = {metric: f"{value:.1f}" for metric, value in (self.untuned or {}).items()}
        return [{"method": UNTUNED} | scores] if scores else []

    def _against_untuned(self) -> list[str]:
        if not self.untuned:
            return []
        worse = [m for m in self.methods if self.test_scores(m)["CIDEr"] < self.untuned["CIDEr"]]
        return [
            f"{UNTUNED} is the pretrained model before fine-tuning.",
            *(f"Warning: {method} scores below it." for method in worse),
        ]

    def table(self) -> str:
        return "\n".join([plain_table(self.rows()), "", *self.caveats()])

    def scores_table(self) -> str:
        return plain_table(self.score_rows())

    def _of(self, method: str) -> list[Run]:
        return [run for run in self.runs if run.method == method]

    def _scores_by_seed(self, method: str) -> dict[str, list[float]]:
        """Only the metrics that every seed has, since Java may have been there for some alone."""
        runs = self._of(method)
        return {
            metric: [run.test_scores[metric] for run in runs]
            for metric in runs[0].test_scores
            if all(metric in run.test_scores for run in runs)
        }

    def _scores_row(self, method: str) -> dict[str, str]:
        runs = self._of(method)
        row = {"method": method}
        for metric, values in self._scores_by_seed(method).items():
            row[metric] = f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if runs[1:] else "")
        return row

    def _training_row(self, method: str) -> dict[str, str]:
        runs = self._of(method)
        return {
            "val CIDEr": f"{fmean(run.best['CIDEr'] for run in runs):.1f}",
            "best step": f"{fmean(run.best['step'] for run in runs):.0f}",
            "steps": f"{fmean(run.last['step'] for run in runs):.0f}",
            "seconds": f"{fmean(run.last['seconds'] for run in runs):.0f}",
        }

    def caveats(self) -> list[str]:
        seeds = len({run.seed for run in self.runs})
        spread = (
            f"Test scores are the mean ± the standard deviation of {seeds} seeds."
            if seeds > 1
            else "Test scores are from one seed, so any gap between methods may be seed noise."
        )
        return [spread, *self._against_untuned()] + [
            f"Warning: {run.method} (seed {run.seed}) reached train.max_steps with only "
            f"{run.last['phase']} of {run.last['phases']} buckets merged."
            for run in self.runs
            if len(run.curve) and run.last["phase"] < run.last["phases"]
        ]


def plain_table(rows: list[dict[str, str]]) -> str:
    columns = [*max(rows, key=len)]
    cells = [[row.get(column, "-") for column in columns] for row in rows]
    alignment = ["left"] + ["right"] * (len(columns) - 1)
    return tabulate(cells, columns, disable_numparse=True, colalign=alignment)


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
