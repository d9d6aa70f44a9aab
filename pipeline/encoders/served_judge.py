"""Ask a served model whether sentences fit their photos."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np

from ..core.errors import InputError, printable
from ..core.progress import tell
from ..pairs.photos import Photo
from .questions import question_about, view_of
from .server import NoAnswerError, Reply, Server

PLAIN_YES = 4.0  # the logit that stands for a Yes without log-probabilities: 98%
LEAST_LOG_PROBABILITY = -30.0  # servers write -9999 for a token that cannot come
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
_NO_LETTER = re.compile("[^A-Za-z]")  # servers spell a token's spaces and bytes in several ways


def served_judge(server: Server) -> Callable[[Photo, str], float]:
    with_rivals = [{"logprobs": True, "top_logprobs": rivals} for rivals in (20, 5)]
    reply = server.try_out(question_about("a dog"), with_rivals)
    if not _word_of(reply.answer):
        raise InputError(
            f"{server.name} answered a question of yes or no with {_quoted(reply)}. "
            "Serve a model that answers at once, without thinking first."
        )
    if not _rivals(reply):
        tell(f"Note: {server.name} gives no log-probabilities, so it can only say yes or no.")
    return lambda photo, text: _yes_less_no(server.ask(view_of(photo), question_about(text)))


def _quoted(reply: Reply) -> str:
    return repr(printable(reply.answer[:80]))


def _word_of(text: str) -> str | None:
    return found[1].lower() if (found := _YES_OR_NO.match(text)) else None


def _rivals(reply: Reply) -> list[Any]:
    """The likeliest tokens at the answer's first word, which follows any reasoning."""
    letters = [_NO_LETTER.sub("", token.token) for token in reply.tokens]
    start = "".join(letters).rfind(_NO_LETTER.sub("", reply.answer))
    ends = zip(reply.tokens, accumulate(map(len, letters)), strict=True)
    return next((token.top_logprobs or [] for token, end in ends if 0 <= start < end), [])


def _yes_less_no(reply: Reply) -> float:
    """The logit at the answer's first word, in any spelling."""
    if not (said := _word_of(reply.answer)):
        raise NoAnswerError(f"the reply was neither yes nor no, but {_quoted(reply)}")
    rivals = _rivals(reply)
    listed = [(_word_of(own.token), max(own.logprob, LEAST_LOG_PROBABILITY)) for own in rivals]
    if len(listed) < 2 or not any(word for word, _ in listed):
        return PLAIN_YES if said == "yes" else -PLAIN_YES
    bound = min(value for _, value in listed)  # a word that is not listed is at most so likely
    yes, no = (
        np.logaddexp.reduce([value for word, value in listed if word == answer] or [bound])
        for answer in ("yes", "no")
    )
    return float(yes - no)
