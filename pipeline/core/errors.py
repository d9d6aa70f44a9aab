"""The error that a user can mend, shown without a traceback."""

from collections.abc import Sequence

MOST_LISTED = 20


class InputError(Exception):
    """A file or parameter is wrong. The message names it and the cause."""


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
