"""A trained VSE++ with its vocabulary, as a folder that stands alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ..core.files import read_record, write_record
from ..core.hardware import best_device
from ..pairs.vocabulary import END, Vocabulary
from ..training.weights import load_weights, save_weights
from .collection import IMAGE_TO_TEXT, TEXT_TO_IMAGE, Collection
from .hyperparameters import VseSettings
from .vse import VggTail, Vse, pack

DESCRIPTION_FILE = "retriever.json"
VOCABULARY_FILE = "vocabulary.json"
ITEMS_AT_ONCE = 512

Embeddings = tuple[Tensor, Tensor]  # of the photos, and of the captions


@dataclass(frozen=True)
class Retriever:
    """Embeds in fp32 everywhere: bf16's rounding would pass for uncertainty, and tie ranks."""

    model: Vse
    settings: VseSettings
    vocabulary: Vocabulary
    feature_recipe: dict[str, Any]

    def words(self, captions: Sequence[str]) -> list[list[int]]:
        return [[*self.vocabulary.encode(caption), END] for caption in captions]

    @torch.no_grad()
    def embed_photos(self, vectors: np.ndarray, dropout: bool = False) -> Tensor:
        self.model.train(dropout)
        parts = torch.split(torch.as_tensor(vectors), ITEMS_AT_ONCE)
        return torch.cat([self.model.embed_photos(part.to(self.model.device)) for part in parts])

    @torch.no_grad()
    def embed_words(self, words: Sequence[Sequence[int]], dropout: bool = False) -> Tensor:
        self.model.train(dropout)
        parts = (words[at : at + ITEMS_AT_ONCE] for at in range(0, len(words), ITEMS_AT_ONCE))
        return torch.cat([self.model.embed_captions(pack(p, self.model.device)) for p in parts])

    def embed(self, collection: Collection) -> Embeddings:
        """With the weights averaged, which is to say with dropout off."""
        words = self.words(collection.captions)
        return self.embed_photos(collection.vectors), self.embed_words(words)

    def sample(self, collection: Collection, count: int) -> Iterator[Embeddings]:
        """MC dropout: everything embedded `count` times, with one sample in memory at a time."""
        words = self.words(collection.captions)
        for _ in range(count):
            yield self.embed_photos(collection.vectors, True), self.embed_words(words, True)

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        write_record(folder / VOCABULARY_FILE, {"words": self.vocabulary.words})
        description = {
            "model": self.settings.model_dump(),
            "feature_width": self.model.image_projection.in_features,
            "vgg": isinstance(self.model.image_input, VggTail),
            "features": self.feature_recipe,
        }
        write_record(folder / DESCRIPTION_FILE, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        about = read_record(folder / DESCRIPTION_FILE)
        settings = VseSettings.model_validate(about["model"])
        vocabulary = Vocabulary(read_record(folder / VOCABULARY_FILE)["words"], settings.max_words)
        model = Vse(settings, len(vocabulary), about["feature_width"], about["vgg"])
        load_weights(model, folder)
        return cls(model.to(best_device()), settings, vocabulary, about["features"])


def by_direction(embeddings: Embeddings) -> dict[str, Embeddings]:
    """The queries, and the targets."""
    photos, captions = embeddings
    return {IMAGE_TO_TEXT: (photos, captions), TEXT_TO_IMAGE: (captions, photos)}
