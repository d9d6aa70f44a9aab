"""A search's confidence: the chance that a match is the very thing that the query describes.

Only the query is sampled, since sampling a gallery of captions would take minutes.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from ..errors import InputError
from ..files import read_record, write_record

CALIBRATION_FILE = "calibration.json"
UNSURE_BELOW = 0.5  # the best match is then more likely wrong than right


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
