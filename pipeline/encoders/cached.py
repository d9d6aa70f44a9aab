"""An encoder behind the store: it loads, and computes, only for what the store lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..core.errors import InputError
from ..core.files import text_digest
from .checkpoints import BOTTOM_UP, at_revision, downloaded_commits
from .families import Overflow, PretrainedModel, find_checkpoint
from .feeding import Steps, on_pictures
from .store import PREPROCESSING_VERSION, Arrays, Batching, Stored, model_home, photo_key

PHOTOS = Batching("photo", shard=64, cpu_batch=4, gpu_batch=64)
PATCHES_AT_ONCE = 128  # at least, or a small model would spend its time between the batches
CAPTIONS = Batching("caption", shard=256, cpu_batch=16, gpu_batch=256)
LENGTHS = Batching("caption", shard=8192, cpu_batch=8192, gpu_batch=None, verb=None)
COMMIT_KEY = "encoder_commit"


def encoding_recipe(name: str, digest: str, commit: str | None) -> dict[str, Any]:
    """What a trained model records of the pretrained one that made its inputs."""
    recipe = {"encoder": name, "encoder_sha256": digest, "preprocessing": PREPROCESSING_VERSION}
    return recipe | ({COMMIT_KEY: commit} if commit else {})


def same_encoding(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Of two recipes. A commit that changed none of the model's files changes nothing."""
    return {**first, COMMIT_KEY: None} == {**second, COMMIT_KEY: None}


def stored_overflow(name: str, home: Path, load: Callable[[], Overflow]) -> Stored[str]:
    """`cut` (captions,). It is stored too, since a tokenizer takes seconds to import."""

    def load_as_arrays() -> Callable[[Sequence[str]], Arrays]:
        overflows = load()
        return lambda captions: {"cut": np.array(overflows(captions))}

    return Stored(name, home / "cut-captions", LENGTHS, text_digest, load_as_arrays)


class CachedEncoder:
    """`photos` and `captions` have `pooled` vectors. `grids`, a hundred times larger, has the
    photos' `patches` too, and `photos` reads what it holds."""

    def __init__(self, name: str, checkpoint: PretrainedModel | None = None) -> None:
        self.name = name
        self._checkpoint = checkpoint = checkpoint or find_checkpoint(name)
        self._load = load = cache(checkpoint.load)
        self._for_queries = checkpoint.load_for_queries and cache(checkpoint.load_for_queries)
        self.recipe = encoding_recipe(name, checkpoint.digest, checkpoint.commit)

        def embed_captions() -> Callable[[Sequence[str]], Arrays]:
            encoder = load()
            return lambda captions: encoder.embed_captions([*map(checkpoint.wording, captions)])

        def embed_grids() -> Steps:
            return on_pictures(load().pixels_of, load().embed_photos)

        def embed_pooled() -> Steps:
            embed = getattr(load(), "embed_pooled", load().embed_photos)
            return on_pictures(load().pixels_of, lambda pixels: {"pooled": embed(pixels)["pooled"]})

        patches = (checkpoint.patches_per_side or PATCHES_AT_ONCE) ** 2
        photos = replace(PHOTOS, cpu_batch=max(PHOTOS.cpu_batch, PATCHES_AT_ONCE // patches))
        self._home = home = model_home(checkpoint.kind, checkpoint.digest)
        self.grids = Stored(name, home / "photos", photos, photo_key, embed_grids)
        self.photos = Stored(
            name, home / "pooled-photos", photos, photo_key, embed_pooled, also_in=home / "photos"
        )
        self.captions: Stored[str] = Stored(
            name,
            home / "captions",
            CAPTIONS,
            lambda caption: text_digest(checkpoint.wording(caption)),
            embed_captions,
            order=len,
        )

    @classmethod
    def as_recorded(cls, recipe: Mapping[str, Any]) -> "CachedEncoder":
        """The encoder that made a trained model's inputs, whatever the hub holds by now."""
        if (name := recipe["encoder"]) == BOTTOM_UP:
            raise InputError(f"The model reads {BOTTOM_UP} features, which new photos do not have.")

        def candidates() -> Iterator["CachedEncoder"]:
            # simicl 0.1 recorded no commit, but this machine may still hold the right one.
            commits = [recipe[COMMIT_KEY]] if COMMIT_KEY in recipe else downloaded_commits(name)
            for commit in commits:
                with suppress(InputError):
                    yield cls(at_revision(name, commit))
            yield cls(name)

        for encoder in candidates():
            if all(encoder.recipe[k] == recipe[k] for k in ("encoder_sha256", "preprocessing")):
                return encoder
        raise InputError(f"The encoder {name} has changed since the model was trained.")

    def unstored_captions(self, captions: Sequence[str]) -> np.ndarray:
        """For a few that will not come again: reading the store's keys would take longer."""
        if self._for_queries:
            return self._for_queries().embed(captions)
        return self._load().embed_captions([*map(self._checkpoint.wording, captions)])["pooled"]

    def is_query_cut(self, query: str) -> bool:
        if self._for_queries:
            return self._for_queries().is_cut(query)
        return bool(self.is_cut([query])[0])

    def patches_per_side(self) -> int:
        if self._checkpoint.patches_per_side:
            return self._checkpoint.patches_per_side
        blank = self._load().pixels_of(Image.new("RGB", (64, 64)))
        return len(self._load().embed_photos([blank])["patches"][0])

    def is_cut(self, captions: Sequence[str]) -> np.ndarray:
        """True for those whose ends the model does not read."""
        if (load := self._checkpoint.load_overflow) is None:
            return np.zeros(len(captions), bool)
        worded = list(map(self._checkpoint.wording, captions))
        return stored_overflow(self.name, self._home, load).get(worded, "cut")
