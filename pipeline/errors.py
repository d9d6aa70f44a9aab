"""The error that a user can mend, shown without a traceback."""

from collections.abc import Sequence

MOST_LISTED = 20


class InputError(Exception):
    """A file or parameter is wrong. The message names it and the cause."""


def bullet_list(problems: Sequence[str]) -> str:
    """Indented lines to follow a message, cut short where they would flood a terminal."""
    lines = [f"\n  {problem}" for problem in problems[:MOST_LISTED]]
    if len(problems) > MOST_LISTED:
        lines.append(f"\n  ... and {len(problems) - MOST_LISTED} more")
    return "".join(lines)
