"""The store: what pretrained models computed, by content hash, outside DVC's outputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from ..core.device_memory import batch_size_for
from ..core.errors import InputError
from ..core.files import text_digest
from ..core.progress import progress_bar, tell
from ..core.store_folder import note_name, store_root, take_lease
from ..pairs.photos import Photo
from .feeding import Arrays as Arrays
from .feeding import Steps, chunks, joined, on_a_gpu, on_cores
from .store_shards import Block, Shards

# Raise this when a change to open_photo or to a model's inputs changes what is stored.
PREPROCESSING_VERSION = 1
TRIES = 3  # a recomputed shard that is damaged again means a failing disk

Item = TypeVar("Item")
_announced: set[Path] = set()  # that there is nothing to do is said once


@dataclass(frozen=True)
class Batching:
    noun: str
    shard: int  # under a minute's work on two cores, which is all that a stop can lose
    cpu_batch: int  # small, so that activations stay in the CPU's cache
    gpu_batch: int | None  # for one of 16 GB. None for work that needs no device
    verb: str | None = "embed"  # None for work too quick to announce


def model_home(kind: str, digest: str) -> Path:
    return store_root() / f"{kind}-{digest[:24]}-p{PREPROCESSING_VERSION}"


class Stored(Generic[Item]):
    """A model's function of photos, captions or pairs: get its result, or else compute it.

    `load` returns that function, and is called only if something is missing. Items that are
    neighbours by `order` share a batch. The folder `also_in` is read too, but never added to.
    """

    def __init__(
        self,
        model: str,
        folder: Path,
        batching: Batching,
        key: Callable[[Item], str],
        load: Callable[[], Steps | Callable[[Sequence[Item]], Arrays]],
        order: Callable[[Item], Any] | None = None,
        also_in: Path | None = None,
    ) -> None:
        self.shards = Shards(folder, also_in)
        self._model, self._batching = model, batching
        self._key, self._load, self._order = key, load, order

    def get(self, items: Sequence[Item], name: str) -> np.ndarray:
        """The array `name`, with a row for each item."""
        result = None
        for positions, rows in self.blocks(items, name):
            if result is None:
                result = np.empty((len(items), *rows.shape[1:]), rows.dtype)
            result[positions] = rows
        return np.empty(0) if result is None else result

    def blocks(self, items: Sequence[Item], name: str) -> Iterator[Block]:
        """The same in no order, with one shard in memory at a time."""
        waiting = np.arange(len(items))
        for _ in range(TRIES):
            keys = self.fill([items[position] for position in map(int, waiting)])
            unread = np.ones(len(waiting), bool)
            for positions, rows in self.shards.blocks(keys, name):
                unread[positions] = False
                yield waiting[positions].tolist(), rows
            if not len(waiting := waiting[unread]):
                return
        raise InputError(f"What is written to {self.shards.folder} cannot be read back.")

    def missing(self, items: Sequence[Item]) -> list[Item]:
        by_key = dict(zip(map(self._key, items), items, strict=True))
        return [by_key[key] for key in self.shards.missing(by_key)]

    def fill(self, items: Sequence[Item]) -> list[str]:
        """Computes what is missing, and returns the items' keys."""
        keys, batching = list(map(self._key, items)), self._batching
        take_lease(store_root())
        missing = self.shards.missing(keys)
        if batching.verb and (missing or self.shards.folder not in _announced):
            _announced.add(self.shards.folder)
            stored = len(set(keys)) - len(missing)
            work = f"{len(missing)} {batching.noun}s to {batching.verb}"
            tell(f"{self._model}: {work}, {stored} in the store.")
        if missing:
            by_key = dict(zip(keys, items, strict=True))
            steps = loaded if isinstance(loaded := self._load(), Steps) else Steps(list, loaded)
            if order := self._order:
                missing.sort(key=lambda key: order(by_key[key]))
            self._compute(missing, [by_key[key] for key in missing], steps)
        if keys:
            note_name(self.shards.folder.parent, self._model)
        return keys

    def _compute(self, keys: Sequence[str], items: Sequence[Item], steps: Steps) -> None:
        from ..core.hardware import best_device, keep_freed_memory  # which imports torch

        keep_freed_memory()
        batching, noun = self._batching, self._batching.noun
        size, on_cpu = batching.cpu_batch, True
        if batching.gpu_batch and best_device().type != "cpu":
            size, on_cpu = batch_size_for(best_device(), batching.gpu_batch), False
        in_a_shard = max(batching.shard, size)
        batches = [batch for shard in chunks(items, in_a_shard) for batch in chunks(shard, size)]
        results = (
            on_cores(steps, batches, noun)
            if on_cpu
            else on_a_gpu(steps, batches, noun, batching.cpu_batch)
        )
        progress = progress_bar(f"{noun.capitalize()}s", len(keys), noun, not batching.verb)
        with progress, closing(results):
            for shard in chunks(keys, in_a_shard):
                parts = []
                for batch in chunks(shard, size):
                    parts.append(next(results))
                    progress.update(len(batch))
                self.shards.add(shard, joined(parts))


def photo_key(photo: Photo) -> str:
    return photo.sha256


def pair_key(pair: tuple[Photo, str]) -> str:
    return text_digest(pair[0].sha256 + pair[1])
