"""How batches reach a model, so that neither the cores nor the device wait."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from ..core.device_memory import Halving
from ..core.processes import own_cores, prefetched
from ..pairs.photos import Photo, opened

MOST_FEEDERS = 32

Arrays = dict[str, np.ndarray]  # each with a row for each item
Item = TypeVar("Item")


class Steps(NamedTuple):
    """A model's function in two parts. Cores `prepare` each item, and the device then computes."""

    prepare: Callable[[Sequence[Any]], list[Any]]
    compute: Callable[[Sequence[Any]], Arrays]


def photo_reader(pixels_of: Callable[[Image.Image], Any]) -> Callable[[Photo], Any]:
    """From a model's preprocessing. What it makes of a blank shows how many pixels it needs."""
    side = max(np.shape(pixels_of(Image.new("RGB", (64, 64)))))

    def read(photo: Photo) -> Any:
        with opened(photo, side) as picture:
            return pixels_of(picture)

    return read


def on_pictures(
    pixels_of: Callable[[Image.Image], Any], compute: Callable[[Sequence[Any]], Arrays]
) -> Steps:
    read = photo_reader(pixels_of)
    return Steps(lambda photos: list(map(read, photos)), compute)


def on_cores(
    steps: Steps, batches: Iterable[Sequence[Item]], noun: str
) -> Generator[Arrays, None, None]:
    """Each core takes whole batches, so none waits for another."""
    import torch

    halving, threads = Halving(noun), torch.get_num_threads()

    def compute(batch: Sequence[Item]) -> Arrays:
        return joined(halving.in_parts(steps.compute, steps.prepare(batch)))

    with single_threads(threads) as pool:
        yield from prefetched(compute, batches, pool, 2 * threads)


def on_a_gpu(
    steps: Steps, batches: Sequence[Sequence[Item]], noun: str, few: int
) -> Generator[Arrays, None, None]:
    """Each core prepares a `few` items at a time, and one thread hands the device its batches.

    More threads there would multiply its memory, and Apple's GPU serves only one at a time.
    """
    cores = min(own_cores(), MOST_FEEDERS)
    with single_threads(cores) as feeders, single_threads(1) as device:
        parts = (part for batch in batches for part in chunks(batch, few))
        ahead = max(2 * cores, len(batches[0]) // few)
        ready = chain.from_iterable(prefetched(steps.prepare, parts, feeders, ahead))
        prepared = (list(islice(ready, len(batch))) for batch in batches)
        compute = partial(Halving(noun).in_parts, steps.compute)
        yield from map(joined, prefetched(compute, prepared, device, 1))


def joined(parts: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def chunks(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


@contextmanager
def single_threads(workers: int) -> Iterator[ThreadPoolExecutor]:
    import torch

    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
