"""An encoder behind the store: it loads, and computes, only for what the store lacks."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL.Image import Image

from ..datasets.photos import open_photo
from ..errors import InputError
from ..files import file_digest
from ..progress import progress_bar, tell
from .checkpoints import checkpoint_digest, checkpoint_folder
from .families import FAMILIES, Arrays, Encoder, read_config
from .store import EmbeddingStore, store_root

# Raise this when a change to open_photo or to an encoder's inputs changes the embeddings.
PREPROCESSING_VERSION = 1

Item = TypeVar("Item")


@dataclass(frozen=True)
class Batching:
    noun: str
    shard: int  # under a minute's work on two cores, which is all that a stop can lose
    cpu_batch: int  # small, so that activations stay in the CPU's cache


PHOTOS = Batching("photo", shard=64, cpu_batch=2)
CAPTIONS = Batching("caption", shard=256, cpu_batch=8)


class CachedEncoder:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = checkpoint_folder(name)
        config = read_config(name, self._folder)
        self._family = FAMILIES[config["model_type"]]
        self.patches_per_side = self._family.patches_per_side(config)
        self.digest = checkpoint_digest(self._folder)
        home = store_root() / f"{config['model_type']}-{self.digest[:24]}-p{PREPROCESSING_VERSION}"
        self.photos = EmbeddingStore(home / "photos")
        self.captions = EmbeddingStore(home / "captions")

    @cached_property
    def _encoder(self) -> Encoder:
        return self._family.load(self._folder)

    def store_photos(self, paths_by_digest: Mapping[str, Path]) -> None:
        """Make sure that `self.photos` holds each of these under its file's SHA-256."""

        def load(digest: str) -> Image:
            path = paths_by_digest[digest]
            # Otherwise the store would keep another photo under this key for good.
            if not path.is_file() or file_digest(path) != digest:
                raise InputError(f"{path} changed after it was read. Run the whole pipeline again.")
            return open_photo(path)

        def embed(encoder: Encoder, digests: Sequence[str]) -> Arrays:
            return encoder.embed_photos([load(digest) for digest in digests])

        self._fill(self.photos, list(paths_by_digest), embed, PHOTOS)

    def store_captions(self, captions: Sequence[str]) -> list[str]:
        """Make sure that `self.captions` holds each of these, and return their keys."""
        keys = [hashlib.sha256(caption.encode()).hexdigest() for caption in captions]
        by_key = dict(zip(keys, captions, strict=True))

        def embed(encoder: Encoder, batch: Sequence[str]) -> Arrays:
            return encoder.embed_captions([by_key[key] for key in batch])

        self._fill(self.captions, list(by_key), embed, CAPTIONS)
        return keys

    def _fill(
        self,
        store: EmbeddingStore,
        keys: Sequence[str],
        embed: Callable[[Encoder, Sequence[str]], Arrays],
        batching: Batching,
    ) -> None:
        missing = store.missing(keys)
        stored = len(keys) - len(missing)
        tell(f"{self.name}: {len(missing)} {batching.noun}s to embed, {stored} in the store.")
        if not missing:
            return
        encoder = self._encoder
        progress = progress_bar(f"Embedding {batching.noun}s", len(missing), batching.noun)
        with progress, _workers(batching) as (pool, batch_size):
            for shard in _chunks(missing, batching.shard):
                parts = []
                for part in pool.map(partial(embed, encoder), _chunks(shard, batch_size)):
                    parts.append(part)
                    progress.update(len(part["pooled"]))
                store.add(
                    shard, {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
                )


def _chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def _workers(batching: Batching) -> Iterator[tuple[ThreadPoolExecutor, int]]:
    """A pool and its batch size. On a CPU each core takes whole batches, so none waits."""
    import torch

    from ..hardware import best_device

    threads = torch.get_num_threads()
    if best_device().type == "cpu":
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        batch_size = batching.cpu_batch
    else:
        pool, batch_size = ThreadPoolExecutor(1), batching.shard
    try:
        yield pool, batch_size
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
