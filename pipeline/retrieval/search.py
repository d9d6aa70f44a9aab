"""Search photos by text, or captions or photos by a photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..encoders.cached import CachedEncoder
from .collection import DIRECTIONS, IMAGE_TO_TEXT, TEXT_TO_IMAGE
from .confidence import (
    LEAST_TWIN_COSINE,
    MATCHES,
    Assessment,
    Calibration,
    Candidates,
    load_calibrations,
    shipped_calibrations,
    weigh,
)
from .reranking import spread
from .retriever import PlainRetriever, Retriever, Words

UNCALIBRATED = Calibration(0.01, 1, 0, 0, [], sampled=False, twins_above=LEAST_TWIN_COSINE)

Items = np.ndarray | Sequence[str]  # photo vectors, or texts


@dataclass(frozen=True)
class Match:
    target: int
    confidence: float
    cosine: float


@dataclass(frozen=True)
class Result:
    matches: list[Match]
    unsure: bool
    calibrated: bool
    entropy: float
    epistemic: float
    notes: list[str]
    no_match: bool
    calibrated_on: str | None


@dataclass
class _Gallery:
    items: Items
    inputs: np.ndarray | Words
    embedded: Tensor
    spread: np.ndarray | None = None


class Searcher:
    """It embeds a gallery once, for as long as it is given the same one."""

    def __init__(self, model: Path | CachedEncoder) -> None:
        """From a study's model folder, or with an untrained encoder."""
        self.retriever: Retriever
        if isinstance(model, Path):
            self.calibrations, self.retriever = load_calibrations(model), Retriever.load(model)
        else:
            self.retriever, shipped = PlainRetriever(model), shipped_calibrations(model.recipe)
            self.calibrations = shipped or dict.fromkeys(DIRECTIONS, UNCALIBRATED)
        self._gallery: _Gallery | None = None

    def photos_by_text(self, query: str, photos: np.ndarray, top: int) -> Result:
        notes, words = self.retriever.check_text(query), self.retriever.query_words(query)
        calibration = self.calibrations[TEXT_TO_IMAGE]
        evidence = self._weigh(words, photos, calibration, top)
        if calibration is UNCALIBRATED:
            return _uncalibrated(evidence, top, [*notes, _NO_CALIBRATION])
        if calibration.things:
            evidence = evidence.with_plain_cosines(words[0], photos[evidence.targets])
        return _calibrated(evidence, calibration.verdict(evidence, query), calibration, top, notes)

    def captions_by_photo(self, photo: np.ndarray, captions: Sequence[str], top: int) -> Result:
        calibration = self.calibrations[IMAGE_TO_TEXT]
        evidence = self._weigh(photo[None], captions, calibration, top)
        if calibration is UNCALIBRATED:
            return _uncalibrated(evidence, top, [_NO_CALIBRATION])
        return _calibrated(evidence, calibration.verdict(evidence, None), calibration, top, [])

    def photos_by_photo(self, photo: np.ndarray, photos: np.ndarray, top: int) -> Result:
        note = "No data says which photos belong together, so these confidences are not calibrated."
        evidence = self._weigh(photo[None], photos, self.calibrations[TEXT_TO_IMAGE], top)
        return _uncalibrated(evidence, top, [note])

    def _opened(self, items: Items) -> _Gallery:
        if self._gallery is None or self._gallery.items is not items:
            inputs = items if isinstance(items, np.ndarray) else self.retriever.words(items)
            self._gallery = _Gallery(items, inputs, self.retriever.embed_either(inputs, False))
        return self._gallery

    def _weigh(
        self, query: np.ndarray | Words, items: Items, calibration: Calibration, top: int
    ) -> Candidates:
        """Of a few matches at least, so that no verdict depends on how many are shown."""
        gallery, offsets = self._opened(items), np.zeros(len(items))
        with torch.random.fork_rng():
            torch.manual_seed(0)  # the same search gives the same answer
            samples = torch.cat(
                [self.retriever.embed_either(query, True) for _ in range(calibration.samples)]
            )
            if calibration.penalty:
                if gallery.spread is None:
                    torch.manual_seed(0)
                    sample = partial(self.retriever.embed_either, gallery.inputs, True)
                    gallery.spread = spread(sample).cpu().numpy()
                offsets += calibration.penalty * gallery.spread

        def are_twins(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            cosines = gallery.embedded[first] @ gallery.embedded[second].T
            return cosines.cpu().numpy() > calibration.twins_above

        def weighed(queries: Tensor) -> Candidates:
            cosines = (queries @ gallery.embedded.T).cpu().numpy()
            return weigh(cosines, offsets, calibration.temperature, max(top, MATCHES), are_twins)

        sampled = weighed(samples)
        if calibration.sampled:
            return sampled
        plain = weighed(self.retriever.embed_either(query, False))
        return replace(plain, entropy=sampled.entropy, epistemic=sampled.epistemic)


_NO_CALIBRATION = "These confidences are not calibrated, which they are for the default encoder."


def _matches(evidence: Candidates, confidences: np.ndarray, top: int) -> list[Match]:
    columns = (evidence.targets.tolist(), confidences.tolist(), evidence.cosines.tolist())
    return [Match(*row) for row in zip(*columns, strict=True)][:top]


def _uncalibrated(evidence: Candidates, top: int, notes: list[str]) -> Result:
    verdict = Assessment(np.minimum.accumulate(evidence.shares.clip(max=1)), fit=0.5)
    matches, doubts = (
        _matches(evidence, verdict.confidences, top),
        (evidence.entropy, evidence.epistemic),
    )
    return Result(matches, verdict.unsure, False, *doubts, notes, False, None)


def _calibrated(
    evidence: Candidates, verdict: Assessment, calibration: Calibration, top: int, notes: list[str]
) -> Result:
    notes = [*notes]
    if verdict.is_one_of_many:
        notes.append("Several matches fit well, and share the chance of being the one you mean.")
    if evidence.gallery > calibration.largest_gallery:
        notes.append(
            f"The confidence is extrapolated to this gallery of {evidence.gallery} "
            f"from galleries of up to {calibration.largest_gallery}."
        )
    matches, doubts = (
        _matches(evidence, verdict.confidences, top),
        (evidence.entropy, evidence.epistemic),
    )
    return Result(
        matches, verdict.unsure, True, *doubts, notes, verdict.no_match, calibration.source
    )
