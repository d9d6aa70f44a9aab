"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NoReturn

from tqdm import tqdm

from .errors import printable_lines
from .processes import rank

_hidden = ContextVar("hidden", default=False)


@contextmanager
def without_bars() -> Iterator[None]:
    """For work that goes side by side, whose bars would overwrite each other."""
    before = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(before)


def progress_bar(description: str, total: int, unit: str, hidden: bool = False) -> "tqdm[NoReturn]":
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 10  # a log keeps every update
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=hidden or _hidden.get() or rank() > 0,
        smoothing=0.05,
        mininterval=seconds_between_updates,
    )


def tell(message: str) -> None:
    tqdm.write(printable_lines(message), file=sys.stderr)
