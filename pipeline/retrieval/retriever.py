"""A retrieval model with its way of reading texts, as a folder that stands alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.errors import InputError
from ..core.files import read_record, write_record
from ..core.hardware import best_device, to_device
from ..encoders.cached import CachedEncoder
from ..pairs.sentences import EMPTY_WORDS
from ..pairs.vocabulary import END, Vocabulary, split_words
from ..training.weights import load_weights, save_weights
from .adapter import Adapter, NoHeads
from .collection import IMAGE_TO_TEXT, TEXT_TO_IMAGE, Collection
from .hyperparameters import VseSettings
from .vse import VggTail, Vse, pack

DESCRIPTION_FILE = "retriever.json"
VOCABULARY_FILE = "vocabulary.json"
ITEMS_AT_ONCE = 512
NEVER_CUT = 60  # bytes. Counting a longer query's tokens may take a moment

Embeddings = tuple[Tensor, Tensor]  # of the photos, and of the captions
Words = Sequence[Any]  # for each text, its words' numbers or its pretrained vector


class Retriever(ABC):
    """Embeds in fp32 everywhere: bf16's rounding would pass for uncertainty, and tie ranks."""

    model: Vse | Adapter | NoHeads
    feature_recipe: dict[str, Any]
    has_epistemic = True

    @cached_property
    def encoder(self) -> CachedEncoder:
        return CachedEncoder.as_recorded(self.feature_recipe)

    @abstractmethod
    def words(self, captions: Sequence[str]) -> Words: ...

    def query_words(self, query: str) -> Words:
        return self.words([query])

    @abstractmethod
    def batch(self, words: Words) -> Any:
        """As the model takes them."""

    @abstractmethod
    def check_text(self, query: str) -> list[str]:
        """Notes on what of `query` will not count."""

    @torch.no_grad()
    def embed_photos(self, vectors: np.ndarray, dropout: bool = False) -> Tensor:
        self.model.train(dropout)
        parts = torch.split(torch.as_tensor(vectors), ITEMS_AT_ONCE)
        embedded = (self.model.embed_photos(part.to(self.model.device)) for part in parts)
        first = next(embedded)
        whole = first.new_empty(len(vectors), first.shape[1])  # `cat` would hold it all twice
        rooms = torch.split(whole, ITEMS_AT_ONCE)
        for room, part in zip(rooms, chain([first], embedded), strict=True):
            room.copy_(part)
        return whole

    @torch.no_grad()
    def embed_words(self, words: Words, dropout: bool = False) -> Tensor:
        self.model.train(dropout)
        parts = (words[at : at + ITEMS_AT_ONCE] for at in range(0, len(words), ITEMS_AT_ONCE))
        return torch.cat([self.model.embed_captions(self.batch(part)) for part in parts])

    def embed_either(self, inputs: np.ndarray | Words, dropout: bool) -> Tensor:
        """An array holds photos."""
        if isinstance(inputs, np.ndarray):
            return self.embed_photos(inputs, dropout)
        return self.embed_words(inputs, dropout)

    def embed(self, collection: Collection) -> Embeddings:
        """With the weights averaged, which is to say with dropout off."""
        words = self.words(collection.captions)
        return self.embed_photos(collection.vectors), self.embed_words(words)

    def sample(self, collection: Collection, count: int) -> Iterator[Embeddings]:
        """MC dropout: everything embedded `count` times, with one sample in memory at a time."""
        words = self.words(collection.captions)
        for _ in range(count):
            yield self.embed_photos(collection.vectors, True), self.embed_words(words, True)

    @staticmethod
    def load(folder: Path) -> "Trainable":
        about = read_record(folder / DESCRIPTION_FILE)
        settings, width = VseSettings.model_validate(about["model"]), about["feature_width"]
        retriever: Trainable
        if settings.is_adapter:
            retriever = AdapterRetriever(settings, about["features"], width)
        else:
            words = Vocabulary(read_record(folder / VOCABULARY_FILE)["words"], settings.max_words)
            model = Vse(settings, len(words), width, about["vgg"])
            retriever = VseRetriever(model, settings, words, about["features"])
        load_weights(retriever.model, folder)
        return retriever


class VseRetriever(Retriever):
    model: Vse

    def __init__(
        self, model: Vse, settings: VseSettings, vocabulary: Vocabulary, recipe: dict[str, Any]
    ) -> None:
        self.settings, self.feature_recipe = settings, recipe
        self.model, self.vocabulary = model.to(best_device()), vocabulary

    def words(self, captions: Sequence[str]) -> Words:
        return [[*self.vocabulary.encode(caption), END] for caption in captions]

    def batch(self, words: Words) -> Any:
        return pack(words, self.model.device)

    def check_text(self, query: str) -> list[str]:
        if not (words := split_words(query)):
            raise InputError("The query is empty: it holds no word.")
        read = words[: self.vocabulary.max_words]
        unknown = list(dict.fromkeys(word for word in read if word not in self.vocabulary.words))
        if (known := set(read) - set(unknown)) <= EMPTY_WORDS | {"'s"}:
            listed = f" ({', '.join(unknown)})" if unknown else ""
            others = f" but for {', '.join(map(repr, sorted(known)))}" if known else ""
            raise InputError(
                f"The model knows no word of the query{listed}{others}. It knows only the words "
                "of its training captions, so try other ones, or train an adapter."
            )
        notes = [f"Unknown to the model: {', '.join(unknown)}."] if unknown else []
        if len(read) < len(words):
            notes.append(f"Only the query's first {len(read)} words are read.")
        return notes

    def save(self, folder: Path) -> None:
        write_record(folder / VOCABULARY_FILE, {"words": self.vocabulary.words})
        is_vgg = isinstance(self.model.image_input, VggTail)
        _save(self, folder, feature_width=self.model.image_projection.in_features, vgg=is_vgg)


class PretrainedRetriever(Retriever):
    """Reads texts with the encoder's own text tower."""

    def words(self, captions: Sequence[str]) -> Words:
        return list(self.encoder.captions.get(captions, "pooled"))

    def query_words(self, query: str) -> Words:
        return list(self.encoder.unstored_captions([query]))

    def batch(self, words: Words) -> Any:
        return to_device(np.stack(words), self.model.device)

    def check_text(self, query: str) -> list[str]:
        if not any(letter.isalnum() or not letter.isascii() for letter in query):
            raise InputError("The query is empty: it holds no word.")
        is_cut = len(query.encode()) > NEVER_CUT and self.encoder.is_query_cut(query)
        return ["The query is too long, so its end is not read."] if is_cut else []


class PlainRetriever(PretrainedRetriever):
    """The encoder as it comes."""

    def __init__(self, encoder: CachedEncoder) -> None:
        self.model, self.feature_recipe, self.encoder = NoHeads(), encoder.recipe, encoder


class AdapterRetriever(PretrainedRetriever):
    model: Adapter
    # Its dropout shakes vectors that it did not learn, so their variance says nothing of what it
    # knows: it is lower on a strange domain.
    has_epistemic = False

    def __init__(self, settings: VseSettings, recipe: dict[str, Any], width: int) -> None:
        self.model = Adapter(settings, width).to(best_device())
        self.settings, self.feature_recipe = settings, recipe

    def save(self, folder: Path) -> None:
        _save(self, folder, feature_width=self.model.width)


Trainable = VseRetriever | AdapterRetriever


def _save(retriever: Trainable, folder: Path, **sizes: Any) -> None:
    save_weights(retriever.model, folder)
    about = {
        "model": retriever.settings.model_dump(),
        **sizes,
        "features": retriever.feature_recipe,
    }
    write_record(folder / DESCRIPTION_FILE, about)


def by_direction(embeddings: Embeddings) -> dict[str, Embeddings]:
    """The queries, and the targets."""
    photos, captions = embeddings
    return {IMAGE_TO_TEXT: (photos, captions), TEXT_TO_IMAGE: (captions, photos)}
