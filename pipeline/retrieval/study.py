"""The paper's table and analyses on the test split, under choices made on validation alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from .collection import DIRECTIONS, Collection
from .confidence import Calibration, calibrate, reliability, trial_searches
from .domains import domain_queries, equal_galleries
from .hyperparameters import PAPER_TEMPERATURE, VseEvaluateSettings
from .mc_dropout import averaged_queries, fold_means, over_folds, sampled_queries
from .rejection import rejection_curves, temperature_scores
from .reranking import Reranking, choose_reranking, reranked_queries
from .retriever import Retriever

AVERAGED = "dropout, weights averaged"
EXTREMES = 5


@dataclass(frozen=True)
class Choices:
    temperature_scores: dict[str, dict[float, float]]
    reranking: dict[str, Reranking]
    calibrations: dict[str, Calibration]

    @property
    def temperature(self) -> dict[str, float]:
        return {direction: chosen.temperature for direction, chosen in self.calibrations.items()}

    @property
    def beside_the_papers(self) -> dict[str, list[float]]:
        return {direction: [PAPER_TEMPERATURE, t] for direction, t in self.temperature.items()}


def choose(retriever: Retriever, validation: Collection, settings: VseEvaluateSettings) -> Choices:
    validation = validation.photos(0, settings.fold_photos)
    samples, rng = max(settings.samples), np.random.default_rng(settings.seed)
    candidates = dict.fromkeys(DIRECTIONS, (PAPER_TEMPERATURE, *settings.temperatures))
    scores = temperature_scores(sampled_queries(retriever, validation, candidates, [samples]))
    reranking = choose_reranking(retriever, validation)

    calibrations = {}
    for direction, candidate in reranking.items():
        temperature = max(settings.temperatures, key=scores[direction].__getitem__)
        unfitted = Calibration(temperature, samples, candidate.penalty * candidate.kept, 0, [])
        trials = list(trial_searches(retriever, validation, direction, unfitted, rng))
        calibrations[direction] = calibrate(trials, unfitted)
    return Choices(scores, reranking, calibrations)


@dataclass(frozen=True)
class Study:
    table: dict[str, dict[str, dict[str, float]]]  # by row, direction and metric
    queries: pd.DataFrame  # at the largest count of samples
    rejection: pd.DataFrame
    extremes: pd.DataFrame
    reliability: pd.DataFrame
    domains: pd.DataFrame  # empty without a further test set


def run_study(
    retriever: Retriever,
    baseline: Retriever | None,
    test: Collection,
    other_domains: Mapping[str, Collection],
    choices: Choices,
    settings: VseEvaluateSettings,
) -> Study:
    def in_folds(measure: Callable[[Collection], pd.DataFrame]) -> pd.DataFrame:
        return over_folds(test, settings.fold_photos, measure)

    temperatures, most = choices.beside_the_papers, max(settings.samples)
    averaged = in_folds(partial(averaged_queries, retriever))
    sampled = in_folds(
        lambda fold: sampled_queries(retriever, fold, temperatures, settings.samples)
    )
    is_chosen = sampled["temperature"] == sampled["direction"].map(choices.temperature)
    is_papers = sampled["temperature"] == PAPER_TEMPERATURE
    is_last = sampled["samples"] == most

    rows = {"baseline": in_folds(partial(averaged_queries, baseline))} if baseline else {}
    rows[AVERAGED] = averaged
    for count, queries in sampled[is_papers].groupby("samples"):
        rows[f"MC dropout, M = {count}"] = queries
    rows[f"M = {most}, chosen temperature"] = sampled[is_chosen & is_last]
    rows["re-ranked"] = in_folds(lambda fold: reranked_queries(retriever, fold, choices.reranking))

    domains = []
    for name, other in other_domains.items():
        galleries = equal_galleries(test, other, settings.fold_photos)
        domains.append(
            domain_queries(retriever, galleries, temperatures, most).assign(test_set=name)
        )
    return Study(
        {name: fold_means(queries) for name, queries in rows.items()},
        sampled[is_last],
        rejection_curves(sampled[is_last], averaged, choices.temperature),
        extremes(sampled[is_chosen & is_last], sampled[is_papers & is_last]),
        _reliability(retriever, test.photos(0, settings.fold_photos), choices, settings.seed),
        pd.concat(domains, ignore_index=True) if domains else pd.DataFrame(),
    )


def extremes(at_chosen: pd.DataFrame, at_papers: pd.DataFrame) -> pd.DataFrame:
    """The most and the least uncertain photos and sentences.

    Epistemic uncertainty stays at the paper's temperature: a sharp softmax varies with near ties.
    """
    ends = [
        pick(EXTREMES, measure).assign(measure=measure, end=end)
        for measure, queries in (("entropy", at_chosen), ("epistemic", at_papers))
        for _, rows in queries.groupby("direction")
        for end, pick in (("most", rows.nlargest), ("least", rows.nsmallest))
    ]
    columns = ["measure", "direction", "end", "image", "caption", "entropy", "epistemic", "rank"]
    return pd.concat(ends, ignore_index=True)[[*columns, "row"]]


def _reliability(
    retriever: Retriever, fold: Collection, choices: Choices, seed: int
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frames = {
        direction: reliability(
            list(trial_searches(retriever, fold, direction, chosen, rng)), chosen
        )
        for direction, chosen in choices.calibrations.items()
    }
    return pd.concat(frames, names=["direction"]).reset_index(level=0).reset_index(drop=True)
