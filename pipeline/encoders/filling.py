"""Compute what a store lacks, a shard at a time."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL.Image import Image

from ..datasets.photos import open_photo
from ..errors import InputError
from ..files import file_digest
from ..prefetch import prefetched
from ..progress import progress_bar, tell
from .store import EmbeddingStore, store_root

# Raise this when a change to open_photo or to a model's inputs changes what is stored.
PREPROCESSING_VERSION = 1
GPU_FEEDERS = 4

Arrays = dict[str, np.ndarray]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Batching:
    noun: str
    shard: int  # under a minute's work on two cores, which is all that a stop can lose
    cpu_batch: int  # small, so that activations stay in the CPU's cache
    verb: str = "embed"


def model_home(kind: str, digest: str) -> Path:
    return store_root() / f"{kind}-{digest[:24]}-p{PREPROCESSING_VERSION}"


def text_key(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def open_unchanged(path: Path, digest: str) -> Image:
    """Otherwise the store would keep another photo under this key for good."""
    if not path.is_file() or file_digest(path) != digest:
        raise InputError(f"{path} changed after it was read. Run the whole pipeline again.")
    return open_photo(path)


def announce_missing(
    model: str, store: EmbeddingStore, keys: Sequence[str], batching: Batching
) -> list[str]:
    missing = store.missing(keys)
    stored = len(keys) - len(missing)
    tell(f"{model}: {len(missing)} {batching.noun}s to {batching.verb}, {stored} in the store.")
    return missing


def fill(
    store: EmbeddingStore,
    keys: Sequence[str],
    compute: Callable[[Sequence[str]], Arrays],
    batching: Batching,
) -> None:
    """Neighbours in `keys` share a batch."""
    progress = progress_bar(f"{batching.noun.capitalize()}s", len(keys), batching.noun)
    shards = _chunks(keys, batching.shard)
    with progress, _workers(batching) as (pool, threads, batch_size):
        batches = (batch for shard in shards for batch in _chunks(shard, batch_size))
        results = prefetched(compute, batches, pool, 2 * threads)
        for shard in shards:
            parts = []
            for batch in _chunks(shard, batch_size):
                parts.append(next(results))
                progress.update(len(batch))
            store.add(shard, {name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def _chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def _workers(batching: Batching) -> Iterator[tuple[ThreadPoolExecutor, int, int]]:
    """A pool, its threads and its batch size.

    On a CPU each core takes whole batches, so none waits. Beside a GPU, the threads decode photos
    while another's batch is computed.
    """
    import torch

    from ..hardware import best_device, keep_freed_memory

    keep_freed_memory()
    threads = torch.get_num_threads()
    on_cpu = best_device().type == "cpu"
    workers, batch_size = (threads, batching.cpu_batch) if on_cpu else (GPU_FEEDERS, batching.shard)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool, workers, batch_size
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
