"""How far to trust a search: each match's chance of being right, and whether anything fits at all.

Only the query is sampled, since sampling a gallery of captions would take minutes.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, softmax

from ..core.errors import InputError
from ..core.files import read_record, write_record
from ..pairs.sentences import EMPTY_WORDS, WORD

CALIBRATION_FILE = "calibration.json"
# In percent, as shown, so that no word says other than the number beside it.
UNSURE_BELOW, NO_MATCH_BELOW = 50, 10
MISFITS_BELOW, FITS_ABOVE = 0.25, 0.75
# In a larger gallery, a photo that is not the query's own often fits it too.
GALLERY_FOR_FITTING = 100
MATCHES = 5  # of each trial search
LEAST_TWIN_COSINE = 0.9
RIVALS = 20  # the best targets, among which a match's twins are sought
LARGEST_SHARE = 0.999
USUAL_WORDS, MOST_WORDS = 6, 20
WORDS_OF_A_THING = 3  # at most. A longer query describes one photo
SHIPPED_FILE = Path(__file__).with_name("untrained.json")


def percent(chance: float) -> int:
    """As it is shown. It is rounded down, so 50% is never under a half, and 100% never a doubt."""
    return int(100 * chance)


def stating_words(query: str) -> int:
    return sum(word not in EMPTY_WORDS for word in WORD.findall(query.lower()))


@dataclass(frozen=True)
class Candidates:
    """About the best matches of one query, best first."""

    targets: np.ndarray
    probabilities: np.ndarray  # the mean prediction
    shares: np.ndarray  # the same, with that of each one's twins added
    cosines: np.ndarray
    gallery: int
    entropy: float
    epistemic: float | None
    plain_cosines: np.ndarray | None = None  # those of the untrained encoder

    def with_plain_cosines(
        self, query: np.ndarray, photos: np.ndarray, lost: np.ndarray | float = 0
    ) -> Self:
        """From its vectors of the query and of the matches, less what each has `lost`."""
        lengths = np.linalg.norm(photos, axis=1) * np.linalg.norm(query)
        return replace(self, plain_cosines=photos @ query / lengths - lost)


def weigh(
    cosines: np.ndarray,
    offsets: np.ndarray,
    temperature: float,
    top: int,
    are_twins: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.equal.outer,
) -> Candidates:
    """`cosines` is samples by targets, and `offsets` is what re-ranking takes from each target."""
    samples = softmax((cosines.astype(np.float64) - offsets) / temperature, axis=1)
    mean = samples.mean(0)
    order = np.argsort(-mean, kind="stable")
    best, rivals = order[:top], order[:RIVALS]
    shares = np.maximum(are_twins(best, rivals) @ mean[rivals], mean[best])
    entropy = float(-mean @ np.log(mean.clip(min=1e-300)))
    epistemic = float(samples.var(0).mean())
    return Candidates(
        best, mean[best], shares, cosines[:, best].mean(0), len(mean), entropy, epistemic
    )


class Features(NamedTuple):
    of_matches: np.ndarray  # (matches, features)
    of_fit: np.ndarray  # of the best one alone, whatever its rivals


def thing_features(cosines: np.ndarray, gallery: int, words: int) -> Features:
    """For a query such as "a giraffe", to which every photo of that thing is a right answer."""
    # The highest of many chance cosines grows as this root.
    shared = [1, np.sqrt(np.log(gallery)), np.log(max(words, 1))]
    rows = np.column_stack([10 * cosines, np.tile(shared, (len(cosines), 1))])
    return Features(rows, rows[cosines.argmax()])


class Assessment(NamedTuple):
    confidences: np.ndarray  # never rising down the list
    fit: float  # the chance that a right target is there, from even odds

    @property
    def is_low(self) -> bool:
        return percent(self.confidences[0]) < UNSURE_BELOW

    @property
    def misfits(self) -> bool:
        return self.is_low and self.fit < MISFITS_BELOW

    @property
    def no_match(self) -> bool:
        return self.misfits and percent(self.confidences[0]) < NO_MATCH_BELOW

    @property
    def is_one_of_many(self) -> bool:
        """The best match fits as a right one does, and only its rivals keep its confidence low."""
        return self.is_low and self.fit > FITS_ABOVE and len(self.confidences) > 1

    @property
    def unsure(self) -> bool:
        return self.is_low and not self.is_one_of_many


@dataclass(frozen=True)
class Scale:
    """Logistic regressions: for the best match, for the later ones, and for the fit."""

    best: list[float]
    later: list[float]
    fit: list[float]

    def verdict(self, features: Features) -> Assessment:
        rows = features.of_matches
        chances = expit([rows[0] @ self.best, *(rows[1:] @ self.later)])
        return Assessment(np.minimum.accumulate(chances), float(expit(features.of_fit @ self.fit)))


@dataclass(frozen=True)
class Calibration:
    """For one direction. The defaults are what a folder of simicl 0.1 stands for."""

    temperature: float
    samples: int
    penalty: float  # of re-ranking; 0 where it did not help
    largest_gallery: int  # beyond this the confidence is extrapolated
    coefficients: list[float]  # 0.1's one regression, in place of `scale`
    scale: Scale | None = None
    sampled: bool = True  # whether matches are ranked and judged by MC dropout, or by one pass
    twins_above: float = 2.0  # the cosine from which two targets count as one answer
    source: str = "the study's validation split"
    things: Scale | None = None  # of `thing_features`. Always the untrained encoder's

    @classmethod
    def of_record(cls, record: dict[str, Any]) -> Self:
        scales: dict[str, Any] = {
            key: Scale(**record[key]) for key in ("scale", "things") if record.get(key)
        }
        return cls(**record | scales)

    def features(self, evidence: Candidates, query: str | None) -> Features:
        """A softmax favours something even where nothing fits. The cosine tells those apart."""
        cosines, ones = 10 * evidence.cosines, np.ones(len(evidence.targets))
        odds = logit(evidence.shares.clip(1e-6, LARGEST_SHARE))
        words = np.clip(USUAL_WORDS if query is None else stating_words(query), 1, MOST_WORDS)
        length, gallery = np.log(words / USUAL_WORDS), min(evidence.gallery, self.largest_gallery)
        size, fitting_size = np.log([gallery, min(gallery, GALLERY_FOR_FITTING)])
        signals = np.column_stack([ones, cosines, odds])
        return Features(
            np.column_stack([signals, size * signals, size**2 / 10 * ones, length * ones]),
            np.array([1, cosines[0], fitting_size, length]),
        )

    def verdict(self, evidence: Candidates, query: str | None) -> Assessment:
        if self.scale is None:
            return self._verdict_of_0_1(evidence)
        verdict = self.scale.verdict(self.features(evidence, query))
        words, plain = stating_words(query or ""), evidence.plain_cosines
        if self.things is None or plain is None or words > WORDS_OF_A_THING:
            return verdict
        # The match is right if it is the very photo, and also if it shows the thing.
        other = self.things.verdict(thing_features(plain, evidence.gallery, words))
        confidences = np.maximum(verdict.confidences, other.confidences)
        return Assessment(confidences, max(verdict.fit, other.fit))

    def _verdict_of_0_1(self, evidence: Candidates) -> Assessment:
        chances = evidence.probabilities
        constants = np.tile([np.log(evidence.gallery), 1], (len(chances), 1))
        features = [chances, np.log(chances.clip(min=1e-12)), 10 * evidence.cosines, constants]
        confidences = expit(np.column_stack(features) @ self.coefficients)
        return Assessment(np.minimum.accumulate(confidences), fit=0.5)


def save_calibrations(folder: Path, calibrations: dict[str, Calibration]) -> None:
    write_record(folder / CALIBRATION_FILE, {key: asdict(c) for key, c in calibrations.items()})


def load_calibrations(folder: Path) -> dict[str, Calibration]:
    if not (folder / CALIBRATION_FILE).is_file():
        raise InputError(
            f"{folder} holds no calibrated retrieval model. Run `dvc repro` with "
            "retrieval.enabled, or name a model's folder with --model."
        )
    record = read_record(folder / CALIBRATION_FILE)
    return {direction: Calibration.of_record(own) for direction, own in record.items()}


def shipped_calibrations(
    recipe: Mapping[str, Any], one_caption_each: bool = False
) -> dict[str, Calibration]:
    """The default encoder's, from `python -m benchmarks.fit_search`. Any other has none.

    A photo's only caption fits it less well than the best of five, so that case has its own.
    """
    record = read_record(SHIPPED_FILE)
    if record["encoder_sha256"] != recipe.get("encoder_sha256"):
        return {}
    directions = record["directions"] | (record["one_caption_each"] if one_caption_each else {})
    return {direction: Calibration.of_record(own) for direction, own in directions.items()}
