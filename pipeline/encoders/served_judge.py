"""Ask a served model whether sentences fit their photos."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from ..core.errors import InputError, printable
from ..core.progress import tell
from ..pairs.photos import Photo
from .questions import question_about, view_of
from .server import RefusedError, Server
from .store import Arrays

PLAIN_YES = 4.0  # the logit that stands for a Yes without log-probabilities: 98%
LEAST_LOG_PROBABILITY = -30.0  # servers write -9999 for a token that cannot come
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)


class ServedJudge:
    def __init__(self, server: Server) -> None:
        """A first question about a blank picture shows what the server can do."""
        self._server = server
        self._options: dict[str, Any] = {"logprobs": True, "top_logprobs": 20}
        trial = Image.new("RGB", (64, 64), "white"), "a dog"
        try:
            reply, tokens = self._ask(*trial)
        except RefusedError:
            self._options = {}
            reply, tokens = self._ask(*trial)
        if not _word_of(reply):
            raise InputError(
                f"{server.name} answered a question of yes or no with {printable(reply[:80])!r}. "
                "Serve a model that answers at once, without thinking first."
            )
        if not any(token.top_logprobs for token in tokens):
            tell(f"Note: {server.name} gives no log-probabilities, so it can only say yes or no.")

    def _ask(self, picture: Image.Image, sentence: str) -> tuple[str, list[Any]]:
        return self._server.ask(picture, question_about(sentence), max_tokens=4, **self._options)

    def yes(self, claims: Sequence[tuple[Photo, str]]) -> Arrays:
        replies = self._server.each(lambda claim: self._ask(view_of(claim[0]), claim[1]), claims)
        return {"yes": np.array([yes_less_no(*reply) for reply in replies], np.float32)}


def _word_of(text: str) -> str | None:
    return found[1].lower() if (found := _YES_OR_NO.match(text)) else None


def yes_less_no(reply: str, tokens: Sequence[Any]) -> float:
    """The logit at the reply's first word, in any spelling. It is 0 if the model said neither."""
    first = next((token for token in tokens if re.search(r"\w", token.token)), None)
    rivals = (first and first.top_logprobs) or []
    listed = [(_word_of(own.token), max(own.logprob, LEAST_LOG_PROBABILITY)) for own in rivals]
    if len(listed) < 2 or not any(word for word, _ in listed):
        return {"yes": PLAIN_YES, "no": -PLAIN_YES, None: 0.0}[_word_of(reply)]
    bound = min(value for _, value in listed)  # a word that is not listed is at most so likely
    yes, no = (
        np.logaddexp.reduce([value for word, value in listed if word == answer] or [bound])
        for answer in ("yes", "no")
    )
    return float(yes - no)
