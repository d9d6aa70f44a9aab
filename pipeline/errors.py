"""The error that a user can mend, shown without a traceback."""

from collections.abc import Sequence

MOST_LISTED = 20


class InputError(Exception):
    """A file or parameter is wrong. The message names it and the cause."""


def printable(text: str) -> str:
    """On one line, and without a terminal's control codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def bullet_list(problems: Sequence[str], most: int = MOST_LISTED) -> str:
    """Indented lines to follow a message, cut short where they would flood a terminal."""
    lines = [f"\n  {printable(problem)}" for problem in problems[:most]]
    if len(problems) > most:
        lines.append(f"\n  ... and {len(problems) - most} more")
    return "".join(lines)
