"""An encoder behind the store: it loads, and computes, only for what the store lacks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from PIL import Image

from ..errors import InputError
from .families import Encoder, find_checkpoint
from .filling import (
    PREPROCESSING_VERSION,
    Arrays,
    Batching,
    announce_missing,
    fill,
    model_home,
    open_unchanged,
    text_key,
)
from .settings import BOTTOM_UP
from .store import EmbeddingStore

PHOTOS = Batching("photo", shard=64, cpu_batch=2)
CAPTIONS = Batching("caption", shard=256, cpu_batch=16)


class CachedEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._checkpoint = find_checkpoint(name)
        digest = self._checkpoint.digest
        self.recipe = {
            "encoder": name,
            "encoder_sha256": digest,
            "preprocessing": PREPROCESSING_VERSION,
        }
        home = model_home(self._checkpoint.kind, digest)
        self.photos = EmbeddingStore(home / "photos")
        self.captions = EmbeddingStore(home / "captions")

    @classmethod
    def as_recorded(cls, recipe: Mapping[str, Any]) -> Self:
        """The encoder that made a trained model's inputs."""
        if recipe["encoder"] == BOTTOM_UP:
            raise InputError(f"The model reads {BOTTOM_UP} features, which new photos do not have.")
        encoder = cls(recipe["encoder"])
        if any(recipe[key] != value for key, value in encoder.recipe.items()):
            raise InputError(f"The encoder {encoder.name} has changed since the model was trained.")
        return encoder

    @cached_property
    def _encoder(self) -> Encoder:
        return self._checkpoint.load()

    def patches_per_side(self) -> int:
        if self._checkpoint.patches_per_side:
            return self._checkpoint.patches_per_side
        return len(self._encoder.embed_photos([Image.new("RGB", (64, 64))])["patches"][0])

    def store_photos(self, paths_by_digest: Mapping[str, Path]) -> None:
        """Make sure that `self.photos` holds each of these under its file's SHA-256."""
        if missing := announce_missing(self.name, self.photos, list(paths_by_digest), PHOTOS):
            encoder = self._encoder

            def embed(keys: Sequence[str]) -> Arrays:
                return encoder.embed_photos([open_unchanged(paths_by_digest[k], k) for k in keys])

            fill(self.photos, missing, embed, PHOTOS)

    def store_captions(self, captions: Sequence[str]) -> list[str]:
        """Make sure that `self.captions` holds each of these, and return their keys."""
        keys = [text_key(caption) for caption in captions]
        by_key = dict(zip(keys, captions, strict=True))
        if missing := announce_missing(self.name, self.captions, list(by_key), CAPTIONS):
            encoder = self._encoder

            def embed(batch: Sequence[str]) -> Arrays:
                return encoder.embed_captions([by_key[key] for key in batch])

            fill(self.captions, sorted(missing, key=lambda key: len(by_key[key])), embed, CAPTIONS)
        return keys
