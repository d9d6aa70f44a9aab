"""Fit a search's confidence to trial searches in galleries of many sizes, and check it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from scipy.special import expit

from .collection import IMAGE_TO_TEXT, Collection
from .confidence import UNSURE_BELOW, Calibration, Evidence, weigh
from .reranking import target_spread
from .retriever import Retriever, by_direction

QUERIES = 500
MATCHES = 5
ABSENT_SHARE = 0.2  # people also search for what they do not have


@dataclass(frozen=True)
class Trial:
    evidence: Evidence
    right: np.ndarray  # for each of its matches


def trial_searches(
    retriever: Retriever,
    collection: Collection,
    direction: str,
    calibration: Calibration,
    rng: np.random.Generator,
) -> Iterator[Trial]:
    query_owners, target_owners = collection.owners(direction)
    chosen = np.resize(rng.permutation(len(query_owners)), QUERIES)
    if direction == IMAGE_TO_TEXT:
        vectors = collection.vectors[chosen]
        samples = [retriever.embed_photos(vectors, True) for _ in range(calibration.samples)]
    else:
        words = retriever.words([collection.captions[number] for number in chosen])
        samples = [retriever.embed_words(words, True) for _ in range(calibration.samples)]
    _, targets = by_direction(retriever.embed(collection))[direction]
    offsets = np.zeros(len(targets))
    if calibration.penalty:
        offsets += (
            calibration.penalty * target_spread(retriever, collection, direction).cpu().numpy()
        )

    sizes = [size for size in (10**power for power in range(9)) if 2 * size <= len(targets)]
    for owner, query in zip(query_owners[chosen], torch.stack(samples, 1), strict=True):
        cosines, right = (query @ targets.T).cpu().numpy(), target_owners == owner
        for size in (*sizes, len(targets)):
            gallery = draw_gallery(right, size, rng)
            evidence = weigh(
                cosines[:, gallery], offsets[gallery], calibration.temperature, MATCHES
            )
            yield Trial(replace(evidence, gallery=size), right[gallery[evidence.targets]])


def draw_gallery(right: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `size` random targets: usually with a right one among them, and otherwise with none."""
    order = rng.permutation(len(right))
    if rng.random() < ABSENT_SHARE:
        order = order[~right[order]]
    else:
        order = np.roll(order, -int(right[order].argmax()))
    return order[:size]


def fit_logistic(features: np.ndarray, right: np.ndarray) -> list[float]:
    """With a unit Gaussian prior, which keeps the fit finite on data that separates."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        value = np.logaddexp(0, logits).sum() - logits @ right + weights @ weights / 2
        return value, features.T @ (expit(logits) - right) + weights

    fitted: list[float] = minimize(loss, np.zeros(features.shape[1]), jac=True).x.tolist()
    return fitted


def calibrate(trials: list[Trial], unfitted: Calibration) -> Calibration:
    features = np.concatenate([trial.evidence.features for trial in trials])
    coefficients = fit_logistic(features, np.concatenate([trial.right for trial in trials]))
    largest = max(trial.evidence.gallery for trial in trials)
    return replace(unfitted, coefficients=coefficients, largest_gallery=largest)


def reliability(trials: list[Trial], calibration: Calibration) -> pd.DataFrame:
    """For each size of gallery, in percent: how the best match's confidence bears out."""
    rows = [
        (t.evidence.gallery, calibration.confidences(t.evidence)[0], t.right[0]) for t in trials
    ]
    best = pd.DataFrame(rows, columns=["gallery", "confidence", "right"]).astype({"right": float})
    warned = best["confidence"] < UNSURE_BELOW
    best = best.assign(
        warned=warned,
        right_if_sure=best["right"].where(~warned),
        right_if_warned=best["right"].where(warned),
    )
    return (100 * best.groupby("gallery").mean()).reset_index()
