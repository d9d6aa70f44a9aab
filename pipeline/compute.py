"""The `compute` parameters, and this process's place among those that torchrun started."""

import os

from pydantic import Field

from .settings import Settings


class ComputeSettings(Settings):
    processes: int = Field(default=1, ge=1)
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
