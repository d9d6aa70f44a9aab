"""Each method's runs, summarised over seeds, and what each method costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import pandas as pd

from .sections import Rows, Section, listed

DECIMALS = 2
UNTUNED = "untuned"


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

    def curves_by_method(self) -> dict[str, list[pd.DataFrame]]:
        return {method: [run.curve for run in self._of(method)] for method in self.methods}

    def ranked(self) -> list[str]:
        """The highest test CIDEr first."""
        return sorted(self.methods, key=lambda method: -self.test_scores(method).get("CIDEr", 0))

    def score_rows(self) -> Rows:
        """With the untuned model in its place among the methods."""
        scores = {method: self._scores_by_seed(method) for method in self.methods}
        if self.untuned:
            scores[UNTUNED] = {metric: [value] for metric, value in self.untuned.items()}
        ranked = sorted(scores, key=lambda method: -fmean(scores[method].get("CIDEr", [0])))
        return [_scores_row(method, scores[method]) for method in ranked]

    def scores_section(self) -> Section:
        seeds = len(self._of(self.methods[0]))
        spread = (
            f"the mean ± the standard deviation of {seeds} seeds" if seeds > 1 else "of one seed"
        )
        note = (
            f"Each score is {spread}, and higher is better. CIDEr, which decides, counts the "
            "distinctive phrases that a model's caption shares with the photo's own captions."
        )
        if self.untuned:
            note += f" {UNTUNED} is the pretrained model before fine-tuning."
        return Section("Scores on the test photos", rows=self.score_rows(), note=note)

    def training_row(self, method: str) -> dict[str, str]:
        runs = self._of(method)
        return {
            "Best validation CIDEr": f"{fmean(run.best['CIDEr'] for run in runs):.1f}",
            "Step of the best": f"{fmean(run.best['step'] for run in runs):.0f}",
            "Last step": f"{fmean(run.last['step'] for run in runs):.0f}",
        }

    def training_seconds(self, method: str) -> float:
        return fmean(run.last["seconds"] for run in self._of(method))

    def warnings(self) -> list[str]:
        untuned = (self.untuned or {}).get("CIDEr", 0)
        worse = [m for m in self.ranked() if self.test_scores(m)["CIDEr"] < untuned]
        harm = [f"Fine-tuning did harm: {UNTUNED} scores above {listed(worse)}."] if worse else []
        return harm + [
            f"{run.method} (seed {run.seed}) reached train.max_steps with only "
            f"{run.last['phase']} of {run.last['phases']} buckets merged."
            for run in self.runs
            if len(run.curve) and run.last["phase"] < run.last["phases"]
        ]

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


def _scores_row(method: str, scores: Mapping[str, Sequence[float]]) -> dict[str, str]:
    row = {"Method": method}
    for metric in sorted(scores, key=lambda metric: metric != "CIDEr"):
        values = scores[metric]
        row[metric] = f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if values[1:] else "")
    return row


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
