"""The paper's table and analyses on the test split, under choices made on validation alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from .collection import DIRECTIONS, Collection
from .confidence import Calibration, shipped_calibrations
from .domains import domain_queries, equal_galleries
from .hyperparameters import AVERAGED, PAPER_TEMPERATURE, UNTRAINED, VseEvaluateSettings
from .mc_dropout import averaged_queries, fold_means, over_folds, sampled_queries
from .rejection import (
    FREE_MEASURES,
    Temperatures,
    best_measure,
    measure_scores,
    rejection_curves,
    temperature_scores,
)
from .reranking import Reranking, choose_reranking, reranked_queries
from .retriever import AdapterRetriever, PlainRetriever, Retriever
from .trials import calibrate, reliability, trial_searches

EXTREMES = 5
PHOTOS_TO_CALIBRATE_ON = 200  # with fewer, an untrained adapter takes the encoder's calibration


@dataclass(frozen=True)
class Choices:
    """Each by direction."""

    temperature_scores: dict[str, dict[float, float]]
    reranking: dict[str, Reranking]
    calibrations: dict[str, Calibration]
    temperature: Temperatures  # of MC dropout
    one_pass_temperature: Temperatures
    measure_scores: dict[str, dict[str, float]]
    measure: dict[str, str]  # the best for dropping queries

    @property
    def beside_the_papers(self) -> dict[str, list[float]]:
        return {direction: [PAPER_TEMPERATURE, t] for direction, t in self.temperature.items()}


def choose(retriever: Retriever, validation: Collection, settings: VseEvaluateSettings) -> Choices:
    validation = validation.photos(0, settings.fold_photos)
    samples, rng = max(settings.samples), np.random.default_rng(settings.seed)
    candidates = dict.fromkeys(DIRECTIONS, (PAPER_TEMPERATURE, *settings.temperatures))
    sampled = sampled_queries(retriever, validation, candidates, [samples])
    averaged = averaged_queries(retriever, validation, candidates)
    scores = temperature_scores(sampled, "entropy")
    temperature, one_pass = (
        {way: max(settings.temperatures, key=own[way].__getitem__) for way in DIRECTIONS}
        for own in (scores, temperature_scores(averaged, "softmax"))
    )
    heights = measure_scores(rejection_curves(sampled, averaged, temperature, one_pass))
    measure = {direction: best_measure(own) for direction, own in heights.items()}
    reranking = choose_reranking(retriever, validation)

    shipped, takes_shipped = {}, False
    if isinstance(retriever, AdapterRetriever):
        one_caption_each = len(validation.captions) < 2 * len(validation.images)
        shipped = shipped_calibrations(retriever.feature_recipe, one_caption_each)
        takes_shipped = (
            retriever.model.is_identity and len(validation.images) < PHOTOS_TO_CALIBRATE_ON
        )

    def calibration(direction: str) -> Calibration:
        if (ready := shipped.get(direction)) and takes_shipped:
            return replace(ready, samples=samples)
        is_sampled, trial = measure[direction] not in FREE_MEASURES, reranking[direction]
        own = (temperature if is_sampled else one_pass)[direction]
        unfitted = Calibration(own, samples, trial.penalty * trial.kept, 0, [], sampled=is_sampled)
        fitted = calibrate(retriever, validation, direction, unfitted, rng)
        return replace(fitted, things=ready.things if ready else None)

    calibrations = {direction: calibration(direction) for direction in DIRECTIONS}
    return Choices(scores, reranking, calibrations, temperature, one_pass, heights, measure)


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
    one_pass = {direction: [t] for direction, t in choices.one_pass_temperature.items()}
    averaged = in_folds(partial(averaged_queries, retriever, temperatures=one_pass))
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
    if isinstance(retriever, AdapterRetriever):
        rows[UNTRAINED] = in_folds(partial(averaged_queries, PlainRetriever(retriever.encoder)))

    domains = []
    for name, other in other_domains.items():
        galleries = equal_galleries(test, other, settings.fold_photos)
        domains.append(
            domain_queries(retriever, galleries, temperatures, most).assign(test_set=name)
        )
    return Study(
        {name: fold_means(queries) for name, queries in rows.items()},
        sampled[is_last],
        rejection_curves(
            sampled[is_last], averaged, choices.temperature, choices.one_pass_temperature
        ),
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
        for _, rows in queries.dropna(subset=measure).groupby("direction")
        for end, pick in (("most", rows.nlargest), ("least", rows.nsmallest))
    ]
    columns = ["measure", "direction", "end", "image", "caption", "entropy", "epistemic", "rank"]
    return pd.concat(ends, ignore_index=True)[[*columns, "row"]]


def _reliability(
    retriever: Retriever, fold: Collection, choices: Choices, seed: int
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    frames = {
        direction: reliability(trial_searches(retriever, fold, direction, chosen, rng), chosen)
        for direction, chosen in choices.calibrations.items()
    }
    return pd.concat(frames, names=["direction"]).reset_index(level=0).reset_index(drop=True)
