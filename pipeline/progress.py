"""Progress bars and notes, on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm

from .compute import rank


def progress_bar(description: str, total: int, unit: str) -> "tqdm[NoReturn]":
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 10  # a log keeps every update
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=rank() > 0,
        smoothing=0.05,
        mininterval=seconds_between_updates,
    )


def tell(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
