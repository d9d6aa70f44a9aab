"""A search's confidence: the chance that a match is the very thing that the query describes.

Only the query is sampled, since sampling a gallery of captions would take minutes.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.special import expit, softmax

from ..core.errors import InputError
from ..core.files import read_record, write_record
from .collection import IMAGE_TO_TEXT, Collection
from .reranking import target_spread
from .retriever import Retriever, by_direction

CALIBRATION_FILE = "calibration.json"
UNSURE_BELOW = 0.5  # the best match is then more likely wrong than right
QUERIES = 500
MATCHES = 5
ABSENT_SHARE = 0.2  # people also search for what they do not have


@dataclass(frozen=True)
class Calibration:
    """For one direction."""

    temperature: float
    samples: int
    penalty: float  # of re-ranking; 0 where it did not help
    largest_gallery: int  # beyond this the confidence is extrapolated
    coefficients: list[float]  # of a logistic regression on `Evidence.features`

    def confidences(self, evidence: "Evidence") -> np.ndarray:
        """Never rising down the list."""
        return np.minimum.accumulate(expit(evidence.features @ self.coefficients))


@dataclass(frozen=True)
class Evidence:
    """About the best matches of one query, best first."""

    targets: np.ndarray
    probabilities: np.ndarray  # the mean prediction
    cosines: np.ndarray
    gallery: int
    entropy: float
    epistemic: float

    @property
    def features(self) -> np.ndarray:
        # A softmax favours something even where nothing fits. The cosine tells those cases apart.
        logarithms = np.log(self.probabilities.clip(min=1e-12))
        constants = np.tile([np.log(self.gallery), 1], (len(self.targets), 1))
        return np.column_stack([self.probabilities, logarithms, 10 * self.cosines, constants])


def weigh(cosines: np.ndarray, offsets: np.ndarray, temperature: float, top: int) -> Evidence:
    """`cosines` is samples by targets, and `offsets` is what re-ranking takes from each target."""
    samples = softmax((cosines.astype(np.float64) - offsets) / temperature, axis=1)
    mean = samples.mean(0)
    best = np.argsort(-mean, kind="stable")[:top]
    entropy = float(-mean @ np.log(mean.clip(min=1e-300)))
    epistemic = float(samples.var(0).mean())
    return Evidence(best, mean[best], cosines[:, best].mean(0), len(mean), entropy, epistemic)


def save_calibrations(folder: Path, calibrations: dict[str, Calibration]) -> None:
    write_record(folder / CALIBRATION_FILE, {key: asdict(c) for key, c in calibrations.items()})


def load_calibrations(folder: Path) -> dict[str, Calibration]:
    if not (folder / CALIBRATION_FILE).is_file():
        raise InputError(
            f"{folder} holds no calibrated retrieval model. Run `dvc repro` with "
            "retrieval.enabled, or name a model's folder with --model."
        )
    return {key: Calibration(**c) for key, c in read_record(folder / CALIBRATION_FILE).items()}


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
    from sklearn.linear_model import LogisticRegression  # a second, which a search is spared

    model = LogisticRegression(C=1, fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    fitted: list[float] = model.fit(features, right).coef_[0].tolist()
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
