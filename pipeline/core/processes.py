"""This process's place among those that torchrun started, and work ahead in threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Literal, TypeVar

from pydantic import Field, PositiveInt

from .settings import Settings

Item = TypeVar("Item")
Result = TypeVar("Result")


class ComputeSettings(Settings):
    processes: int = Field(default=1, ge=1)
    runs_at_once: Literal["auto", "ray"] | PositiveInt = "auto"
    launcher: list[str] = Field(default=[])
    checkpoint_seconds: float = Field(default=60, ge=0)


def is_worker() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def rank() -> int:
    return int(os.environ["RANK"]) if is_worker() else 0


def local_rank() -> int:
    return int(os.environ["LOCAL_RANK"]) if is_worker() else 0


def world_size() -> int:
    return int(os.environ["WORLD_SIZE"]) if is_worker() else 1


def own_cores() -> int:
    """This process's share of those that it may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_worker() else 1
    return max(1, (cores or 1) // sharing)


def prefetched(
    work: Callable[[Item], Result], items: Iterable[Item], pool: Executor, ahead: int
) -> Iterator[Result]:
    """As `pool.map`, which would start every item at once and hold all the results."""
    started: deque[Future[Result]] = deque()
    for item in items:
        started.append(pool.submit(work, item))
        if len(started) > ahead:
            yield started.popleft().result()
    while started:
        yield started.popleft().result()
