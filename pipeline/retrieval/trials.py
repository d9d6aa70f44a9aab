"""Trial searches whose answers are known, to fit a calibration to and to check it by."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from ..evaluation.auroc import auroc
from .collection import IMAGE_TO_TEXT, Collection
from .confidence import (
    GALLERY_FOR_FITTING,
    LEAST_TWIN_COSINE,
    MATCHES,
    Calibration,
    Candidates,
    Features,
    Scale,
    weigh,
)
from .reranking import target_spread
from .retriever import Retriever, Words, by_direction

FEWEST_QUERIES, MOST_QUERIES = 250, 2000  # few are repeated, with other galleries
QUERIES_AT_ONCE = 250
ABSENT_SHARE = 0.05  # people also search for what they do not have


class Trial(NamedTuple):
    query: str | None  # None for a photo
    photos: int  # in the gallery, or whose captions are
    absent: bool  # whether the query's own photo was taken out
    evidence: Candidates
    right: np.ndarray  # for each match


def gallery_sizes(photos: int) -> list[int]:
    usual = (factor * 10**power for power in range(9) for factor in (1, 3))
    return [*(size for size in usual if 1.5 * size <= photos), photos]


def twin_cosine(targets: torch.Tensor) -> float:
    """Above that of 99 pairs of targets in 100, which matters where all are alike."""
    sample = targets[:: -(-len(targets) // MOST_QUERIES)]
    cosines = 1 - torch.pdist(sample.cpu()).square() / 2
    return min(max(LEAST_TWIN_COSINE, float(cosines.quantile(0.99))), 0.9999)


def trial_searches(
    retriever: Retriever,
    collection: Collection,
    direction: str,
    calibration: Calibration,
    rng: np.random.Generator,
    sizes: Sequence[int] | None = None,
) -> Iterator[Trial]:
    """Each query in random galleries of each size, once with its own photo and once without."""
    query_owners, target_owners = collection.owners(direction)
    count = int(np.clip(len(query_owners), FEWEST_QUERIES, MOST_QUERIES))
    chosen = np.resize(rng.permutation(len(query_owners)), count).tolist()
    targets = by_direction(retriever.embed(collection))[direction][1]
    offsets = np.zeros(len(targets))
    if calibration.penalty:
        spread = target_spread(retriever, collection, direction)
        offsets += calibration.penalty * spread.cpu().numpy()
    vectors, words = targets.cpu().numpy(), retriever.words(collection.captions)

    def trial(query: int, cosines: np.ndarray, gallery: np.ndarray, size: int) -> Trial:
        def are_twins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            between = vectors[gallery[first]] @ vectors[gallery[second]].T
            return np.asarray(between > calibration.twins_above)

        temperature = calibration.temperature
        evidence = weigh(cosines[:, gallery], offsets[gallery], temperature, MATCHES, are_twins)
        if calibration.things:
            matched = collection.vectors[gallery[evidence.targets]]
            evidence = evidence.with_plain_cosines(words[query], matched)
        right = target_owners[gallery] == query_owners[query]
        text = None if direction == IMAGE_TO_TEXT else collection.captions[query]
        return Trial(text, size, not right.any(), evidence, right[evidence.targets])

    by_photo = direction == IMAGE_TO_TEXT
    queries = collection.vectors[chosen] if by_photo else [words[number] for number in chosen]
    samples = _embedded_queries(retriever, queries, calibration)
    for query, embedded in zip(chosen, samples, strict=True):
        cosines = (embedded @ targets.T).cpu().numpy()
        turns = rng.permutation(len(collection.images)) + 1
        turns[query_owners[query]] = 0
        turns = turns.argsort().argsort()[target_owners]
        for size in sizes or gallery_sizes(len(collection.images)):
            for first in (0, 1):
                gallery = np.flatnonzero((first <= turns) & (turns < first + size))
                yield trial(query, cosines, gallery, size)


def _embedded_queries(
    retriever: Retriever, queries: np.ndarray | Words, calibration: Calibration
) -> Iterator[torch.Tensor]:
    """For each, its samples or its one pass."""
    dropout, passes = calibration.sampled, range(calibration.samples if calibration.sampled else 1)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        part = queries[start : start + QUERIES_AT_ONCE]
        yield from torch.stack([retriever.embed_either(part, dropout) for _ in passes], 1)


def fit_logistic(
    features: np.ndarray, right: np.ndarray, weights: np.ndarray | None = None
) -> list[float]:
    """With a unit Gaussian prior, which keeps the fit finite on data that separates."""
    from sklearn.linear_model import LogisticRegression  # a second, which a search is spared

    # Two rows of zeros change nothing, but scikit-learn refuses data of one class.
    features = np.concatenate([features, np.zeros((2, features.shape[1]))])
    weights = np.append(np.ones(len(right)) if weights is None else weights, [1, 1])
    model = LogisticRegression(C=1, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    model.fit(features, np.append(right, [False, True]), weights)
    return [round(coefficient, 6) for coefficient in model.coef_[0].tolist()]


def fit_scale(
    features: Sequence[Features],
    right: Sequence[np.ndarray],
    absent: np.ndarray,
    absent_share: float,
    tells_the_fit: np.ndarray,
) -> Scale:
    weights = np.where(absent, absent_share, 1 - absent_share)
    rows, hits = np.concatenate([own.of_matches for own in features]), np.concatenate(right)
    is_best = np.concatenate([np.arange(len(own)) == 0 for own in right])
    row_weights = np.repeat(weights, list(map(len, right)))
    best, later = (fit_logistic(rows[at], hits[at], row_weights[at]) for at in (is_best, ~is_best))
    fits = np.array([own.of_fit for own in features])
    return Scale(best, later, fit_logistic(fits[tells_the_fit], ~absent[tells_the_fit]))


def calibrate(
    retriever: Retriever,
    validation: Collection,
    direction: str,
    unfitted: Calibration,
    rng: np.random.Generator,
) -> Calibration:
    targets = by_direction(retriever.embed(validation))[direction][1]
    unfitted = replace(unfitted, largest_gallery=len(targets), twins_above=twin_cosine(targets))
    trials = list(trial_searches(retriever, validation, direction, unfitted, rng))
    scale = fit_scale(
        [unfitted.features(trial.evidence, trial.query) for trial in trials],
        [trial.right for trial in trials],
        np.array([trial.absent for trial in trials]),
        ABSENT_SHARE,
        np.array([trial.photos <= GALLERY_FOR_FITTING for trial in trials]),
    )
    return replace(unfitted, scale=scale)


def reliability(trials: Iterator[Trial], calibration: Calibration) -> pd.DataFrame:
    """For each size of gallery, how the best match's confidence bears out, in percent.

    Columns without `absent` in their names are of the queries whose photo is there.
    """
    rows = []
    for trial in trials:
        verdict = calibration.verdict(trial.evidence, trial.query)
        judged = (verdict.confidences[0], trial.right[0], verdict.unsure, verdict.no_match)
        rows.append((trial.photos, trial.absent, *map(float, judged)))
    columns = ["gallery", "absent", "confidence", "right", "warned", "no_match"]
    best = pd.DataFrame(rows, columns=columns)
    there, absent = (
        best[best["absent"] == value].drop(columns="absent") for value in (False, True)
    )
    there = there.assign(
        right_if_sure=there["right"].where(there["warned"] == 0),
        right_if_warned=there["right"].where(there["warned"] == 1),
        no_match=there.pop("no_match"),
    )
    without = absent.groupby("gallery")[["confidence", "no_match"]].mean().add_suffix("_if_absent")
    table = 100 * there.groupby("gallery").mean().join(without)
    table["absent_auroc"] = [
        auroc(*(own["confidence"][own["gallery"] == size].to_numpy() for own in (absent, there)))
        for size in table.index
    ]
    return table.reset_index()
