"""Each method's runs, summarised over seeds, beside the baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

import pandas as pd

from .sections import Rows, Section, figure, rounded

MEANINGS = {
    "CIDEr": "counts the distinctive phrases that a caption shares with the photo's own captions",
    "BLEU-4": "counts the phrases of up to four words that the photo's own captions have too",
    "ROUGE-L": "measures the longest run of words, with gaps, that a photo's own caption has too",
    "overlap": "counts the distinctive words that a caption shares with the photo's own captions",
}


@dataclass(frozen=True)
class Run:
    method: str
    seed: int
    test_scores: dict[str, float]
    curve: pd.DataFrame = field(default_factory=pd.DataFrame)  # empty unless a study trained it

    @property
    def kept(self) -> pd.Series:
        """The validation of the weights that were tested."""
        return self.curve[self.curve["kept"]].iloc[0]

    @property
    def last(self) -> pd.Series:
        return self.curve.iloc[-1]


def baseline_label(name: str) -> str:
    return f"{name} (baseline)"


class Comparison:
    def __init__(
        self, runs: Sequence[Run], metric: str = "CIDEr", baselines: Sequence[Run] = ()
    ) -> None:
        self.runs, self.metric, self._baselines = runs, metric, baselines
        self.methods = list(dict.fromkeys(run.method for run in runs))

    @property
    def baselines(self) -> "Comparison":
        return Comparison(self._baselines, self.metric)

    def of(self, method: str) -> list[Run]:
        return [run for run in self.runs if run.method == method]

    def score(self, method: str) -> float:
        return fmean(run.test_scores.get(self.metric, 0) for run in self.of(method))

    def test_scores(self, method: str) -> dict[str, float]:
        return {metric: rounded(fmean(own)) for metric, own in self._by_seed(method).items()}

    def validation_scores(self) -> dict[str, dict[str, float]]:
        return {
            method: {"CIDEr": rounded(fmean(run.kept["CIDEr"] for run in self.of(method)))}
            for method in self.methods
        }

    def curves(self) -> pd.DataFrame:
        labelled = {(run.method, run.seed): run.curve for run in self.runs}
        curves = pd.concat(labelled, names=["method", "seed", "row"]).droplevel("row").reset_index()
        curves = curves.drop(columns=["by_photo", "kept"], errors="ignore")
        return curves.round({"seconds": 1, "loss": 4, "CIDEr": 2}).astype({"merged": int})

    def ranked(self) -> list[str]:
        """The highest test score first."""
        return sorted(self.methods, key=lambda method: -self.score(method))

    def score_rows(self, gaps: Mapping[str, str] | None = None, control: str = "") -> Rows:
        """With the baselines in their places among the methods."""
        named = [(method, self, method) for method in self.methods]
        named += [(baseline_label(name), self.baselines, name) for name in self.baselines.methods]
        rows, every = [], [run.test_scores for run in (*self.runs, *self._baselines)]
        for label, owner, name in sorted(named, key=lambda row: -row[1].score(row[2])):
            cells = {
                metric: _cell(own, max(abs(run.get(metric, 0)) for run in every))
                for metric, own in owner._by_seed(name).items()
            }
            row = {"Method": label, self.metric: cells.pop(self.metric, "-")}
            rows.append(row | ({f"Against {control}": gaps.get(label, "")} if gaps else {}) | cells)
        return rows

    def scores_section(self, gaps: Mapping[str, str] | None = None, control: str = "") -> Section:
        seeds = max(len(self.of(method)) for method in self.methods)
        spread = f"the mean ± the standard deviation of {seeds} runs" if seeds > 1 else "of one run"
        meaning = MEANINGS.get(self.metric, "comes from a plug-in")
        note = f"Each score is {spread}, and higher is better. {self.metric} decides. It {meaning}."
        return Section("Scores on the test photos", rows=self.score_rows(gaps, control), note=note)

    def _by_seed(self, method: str) -> dict[str, list[float]]:
        """Only the metrics that every seed has, since Java may have failed on some."""
        runs = self.of(method)
        return {
            metric: [run.test_scores[metric] for run in runs]
            for metric in runs[0].test_scores
            if all(metric in run.test_scores for run in runs)
        }


def _cell(values: Sequence[float], scale: float) -> str:
    spread = f" ± {figure(stdev(values), scale)}" if len(set(values)) > 1 else ""
    return figure(fmean(values), scale) + spread
