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
from .rivals import SHARE_LOST, Leads, rival_leads

UNCALIBRATED = Calibration(0.01, 1, 0, 0, [], sampled=False, twins_above=LEAST_TWIN_COSINE)

Items = np.ndarray | Sequence[str]  # photo vectors, or texts


@dataclass(frozen=True)
class Match:
    target: int
    confidence: float | None  # None where no calibration makes it a chance
    cosine: float
    rival: str | None = None  # a word that the photo fits clearly better than the query's own


@dataclass(frozen=True)
class Result:
    matches: list[Match]
    unsure: bool
    calibrated: bool
    entropy: float
    epistemic: float | None  # None for a model that has no such measure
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

    def __init__(self, model: Path | CachedEncoder, tries_rivals: bool = True) -> None:
        """From a study's model folder, or with an untrained encoder."""
        self.retriever: Retriever
        if isinstance(model, Path):
            self.calibrations, self.retriever = load_calibrations(model), Retriever.load(model)
        else:
            self.retriever, shipped = PlainRetriever(model), shipped_calibrations(model.recipe)
            self.calibrations = shipped or dict.fromkeys(DIRECTIONS, UNCALIBRATED)
        self._gallery: _Gallery | None = None
        # Only the default encoder has a scale for things.
        self._tries_rivals = tries_rivals and self.calibrations[TEXT_TO_IMAGE].things is not None

    def photos_by_text(self, query: str, photos: np.ndarray, top: int) -> Result:
        notes, words = self.retriever.check_text(query), self.retriever.query_words(query)
        calibration, leads = self.calibrations[TEXT_TO_IMAGE], Leads.none(len(photos))
        if self._tries_rivals:
            leads = rival_leads(query, words[0], photos, self.retriever.encoder)
        evidence = self._weigh(words, photos, calibration, top, SHARE_LOST * leads.cosines)
        if calibration is UNCALIBRATED:
            return _uncalibrated(evidence, top, [*notes, _NO_CALIBRATION])
        found, lost = evidence.targets, SHARE_LOST * leads.cosines[evidence.targets]
        if calibration.things:
            evidence = evidence.with_plain_cosines(words[0], photos[found], lost)
        verdict = leads.lowered(calibration.verdict(evidence, query), found)
        as_they_are = replace(evidence, cosines=evidence.cosines + lost)
        return _calibrated(as_they_are, verdict, calibration, top, notes, leads.named(found))

    def captions_by_photo(self, photo: np.ndarray, captions: Sequence[str], top: int) -> Result:
        calibration = self.calibrations[IMAGE_TO_TEXT]
        evidence = self._weigh(photo[None], captions, calibration, top)
        if calibration is UNCALIBRATED:
            return _uncalibrated(evidence, top, [_NO_CALIBRATION])
        return _calibrated(evidence, calibration.verdict(evidence, None), calibration, top, [])

    def photos_by_photo(self, photo: np.ndarray, photos: np.ndarray, top: int) -> Result:
        by_cosine = replace(self.calibrations[TEXT_TO_IMAGE], sampled=False, penalty=0)
        evidence = self._weigh(photo[None], photos, by_cosine, top)
        return _uncalibrated(evidence, top, [_AMONG_PHOTOS])

    def _opened(self, items: Items) -> _Gallery:
        if self._gallery is None or self._gallery.items is not items:
            inputs = items if isinstance(items, np.ndarray) else self.retriever.words(items)
            self._gallery = _Gallery(items, inputs, self.retriever.embed_either(inputs, False))
        return self._gallery

    def _weigh(
        self,
        query: np.ndarray | Words,
        items: Items,
        calibration: Calibration,
        top: int,
        lost: np.ndarray | float = 0,
    ) -> Candidates:
        """Of a few matches at least, so that no verdict depends on how many are shown.

        `lost` is taken from each target's cosine.
        """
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
            cosines = (queries @ gallery.embedded.T).cpu().numpy() - lost
            return weigh(cosines, offsets, calibration.temperature, max(top, MATCHES), are_twins)

        sampled = weighed(samples)
        found = (
            sampled if calibration.sampled else weighed(self.retriever.embed_either(query, False))
        )
        epistemic = sampled.epistemic if self.retriever.has_epistemic else None
        return replace(found, entropy=sampled.entropy, epistemic=epistemic)


_AMONG_PHOTOS = "A similarity is a cosine, not a chance: even unrelated photos have a high one."
_NO_CALIBRATION = (
    "A similarity is a cosine, not a chance. Only the default model and a study's give chances."
)


def _uncalibrated(evidence: Candidates, top: int, notes: list[str]) -> Result:
    found = zip(evidence.targets.tolist(), evidence.cosines.tolist(), strict=True)
    matches = [Match(target, None, cosine) for target, cosine in found][:top]
    return Result(matches, False, False, evidence.entropy, evidence.epistemic, notes, False, None)


def _calibrated(
    evidence: Candidates,
    verdict: Assessment,
    calibration: Calibration,
    top: int,
    notes: list[str],
    rivals: Sequence[str | None] = (),
) -> Result:
    columns = (evidence.targets.tolist(), verdict.confidences.tolist(), evidence.cosines.tolist())
    named = rivals or [None] * len(evidence.targets)
    matches = [Match(*row) for row in zip(*columns, named, strict=True)][:top]
    notes, unsure = [*notes], verdict.unsure or matches[0].rival is not None
    if verdict.is_one_of_many and not unsure:
        notes.append("Several matches fit well, and share the chance of being the one you mean.")
    if verdict.misfits and not verdict.no_match:
        notes.append("Even the best match fits poorly, so what you seek may not be here.")
    if evidence.gallery > calibration.largest_gallery:
        notes.append(
            f"The confidence is extrapolated to this gallery of {evidence.gallery} "
            f"from galleries of up to {calibration.largest_gallery}."
        )
    doubts = (evidence.entropy, evidence.epistemic)
    return Result(matches, unsure, True, *doubts, notes, verdict.no_match, calibration.source)
