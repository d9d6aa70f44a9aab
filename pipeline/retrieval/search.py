"""Search photos by text, or captions or photos by a photo."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..pairs.vocabulary import split_words
from .collection import IMAGE_TO_TEXT, TEXT_TO_IMAGE
from .confidence import UNSURE_BELOW, Calibration, load_calibrations, weigh
from .reranking import spread
from .retriever import Retriever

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


class Searcher:
    def __init__(self, folder: Path) -> None:
        self._calibrations = load_calibrations(folder)
        self.retriever = Retriever.load(folder)

    def check_text(self, query: str) -> list[str]:
        """Notes on what of `query` will not count."""
        words, vocabulary = split_words(query), self.retriever.vocabulary
        read = words[: vocabulary.max_words]
        unknown = list(dict.fromkeys(word for word in read if word not in vocabulary.words))
        if not words:
            raise InputError("The query is empty: it holds no word.")
        if set(unknown) == set(read):
            raise InputError(
                f"The model knows no word of the query ({', '.join(unknown)}). "
                "It knows only the words of its training captions, so try other ones."
            )
        notes = [f"Unknown to the model: {', '.join(unknown)}."] if unknown else []
        if len(read) < len(words):
            notes.append(f"Only the query's first {len(read)} words are read.")
        return notes

    def photos_by_text(self, query: str, photos: np.ndarray, top: int) -> Result:
        notes = self.check_text(query)
        return self._search([query], photos, self._calibrations[TEXT_TO_IMAGE], top, notes)

    def captions_by_photo(self, photo: np.ndarray, captions: Sequence[str], top: int) -> Result:
        return self._search(photo[None], captions, self._calibrations[IMAGE_TO_TEXT], top, [])

    def photos_by_photo(self, photo: np.ndarray, photos: np.ndarray, top: int) -> Result:
        note = "No data says which photos belong together, so these confidences are not calibrated."
        calibration = self._calibrations[TEXT_TO_IMAGE]
        return self._search(photo[None], photos, calibration, top, [note], calibrated=False)

    def _embed(self, items: Items, dropout: bool) -> Tensor:
        if isinstance(items, np.ndarray):
            return self.retriever.embed_photos(items, dropout)
        return self.retriever.embed_words(self.retriever.words(items), dropout)

    def _search(
        self,
        query: Items,
        gallery: Items,
        calibration: Calibration,
        top: int,
        notes: list[str],
        calibrated: bool = True,
    ) -> Result:
        with torch.random.fork_rng():
            torch.manual_seed(0)  # the same search gives the same answer
            samples = torch.cat([self._embed(query, True) for _ in range(calibration.samples)])
            offsets = np.zeros(len(gallery))
            if calibration.penalty:
                offsets += (
                    calibration.penalty * spread(partial(self._embed, gallery, True)).cpu().numpy()
                )
        cosines = (samples @ self._embed(gallery, False).T).cpu().numpy()
        evidence = weigh(cosines, offsets, calibration.temperature, top)
        confidences = calibration.confidences(evidence) if calibrated else evidence.probabilities
        if calibrated and len(gallery) > calibration.largest_gallery:
            notes = [
                *notes,
                f"The confidence is extrapolated to this gallery of {len(gallery)} "
                f"from galleries of up to {calibration.largest_gallery}.",
            ]
        columns = (evidence.targets.tolist(), confidences.tolist(), evidence.cosines.tolist())
        matches = [Match(*row) for row in zip(*columns, strict=True)]
        unsure = matches[0].confidence < UNSURE_BELOW
        return Result(matches, unsure, calibrated, evidence.entropy, evidence.epistemic, notes)
