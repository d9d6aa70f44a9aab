"""The errors that a user can mend, shown without a traceback."""

import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

MOST_LISTED = 20
# Only CUDA's allocator has a class for it. Its libraries, MPS and the CPU raise a RuntimeError.
_RAN_OUT = re.compile(r"out of memory|ALLOC_FAILED|Invalid buffer size|DefaultCPUAllocator")


class InputError(Exception):
    """A file or parameter is wrong. The message names it and the cause."""


def ran_out(error: BaseException) -> bool:
    is_said = isinstance(error, RuntimeError) and bool(_RAN_OUT.search(str(error)))
    return is_said or isinstance(error, MemoryError)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Around a whole command or stage, which such an error ends with its message."""
    warnings.filterwarnings("ignore", module="PIL")  # of odd EXIF and large photos, which we handle
    try:
        yield
    except (InputError, OSError, RuntimeError, MemoryError) as error:
        if ran_out(error):  # where there is no batch to halve
            message = f"The memory ran out. {first_line(error)}"
        elif isinstance(error, RuntimeError):
            raise
        else:
            message = str(error)
        print(printable_lines(f"Error: {message}"), file=sys.stderr)
        sys.exit(1)


def printable(text: str) -> str:
    """On one line, and without a terminal's control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def printable_lines(text: object) -> str:
    """A message may quote a file's or a column's name, which may hold anything."""
    return "\n".join(map(printable, str(text).split("\n")))


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def bullet_list(problems: Sequence[str], most: int = MOST_LISTED) -> str:
    """Indented lines to follow a message, cut short where they would flood a terminal."""
    lines = [f"\n  {printable(problem)}" for problem in problems[:most]]
    if len(problems) > most:
        lines.append(f"\n  ... and {len(problems) - most} more")
    return "".join(lines)
