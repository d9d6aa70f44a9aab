"""A server's answers behind the store. What gets none is named, counted and never stored."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np

from ..core.errors import MOST_LISTED
from ..core.progress import progress_bar, tell
from ..core.store_folder import note_name, store_root, take_lease
from ..pairs.photos import Photo
from .server import NoAnswerError, Server
from .store import pair_key
from .store_shards import Shards

IN_A_SHARD = 32

Answer = TypeVar("Answer", str, float)


class ServedAnswers(Generic[Answer]):
    """`load` returns the function that asks about a photo and a text, and is called only if an
    answer is missing. A change to what counts as an answer needs another `folder`."""

    def __init__(
        self,
        server: Server,
        folder: str,
        noun: str,
        load: Callable[[], Callable[[Photo, str], Answer]],
    ) -> None:
        self._server, self._noun = server, noun
        self._load: Callable[[], Callable[[Photo, str], Answer]] = cache(load)
        self._shards = Shards(server.home / folder)
        self._known: dict[str, Answer | None] = {}

    def get(self, questions: Sequence[tuple[Photo, str]]) -> list[Answer | None]:
        """None where the server gave none. The next run asks for those again."""
        keys = list(map(pair_key, questions))
        new = {key: own for key, own in zip(keys, questions, strict=True) if key not in self._known}
        take_lease(store_root())
        self._shards.missing(wanted := list(new))  # which reads the shards' keys
        for positions, rows in self._shards.blocks(wanted, "json"):
            for position, row in zip(positions, rows, strict=True):
                self._known[wanted[position]] = json.loads(row.tobytes())
        if missing := {key: own for key, own in new.items() if key not in self._known}:
            work = f"{len(missing)} {self._noun}s to ask about"
            tell(f"{self._server.name}: {work}, {len(new) - len(missing)} in the store.")
            self._ask(missing)
        return [self._known[key] for key in keys]

    def _ask(self, questions: dict[str, tuple[Photo, str]]) -> None:
        ask, noun, failed = self._load(), self._noun, 0
        unsaved: dict[str, Answer] = {}

        def attempt(key: str) -> Answer | NoAnswerError:
            try:
                return ask(*questions[key])
            except NoAnswerError as error:
                return error

        bar = progress_bar(f"{noun.capitalize()}s", len(questions), noun)
        try:
            with bar, closing(self._server.each(attempt, list(questions))) as answers:
                for key, answer in answers:
                    if isinstance(answer, NoAnswerError):
                        self._known[key], failed = None, failed + 1
                        if failed <= MOST_LISTED:
                            tell(f"No answer about {questions[key][0].path}: {answer}")
                    else:
                        self._known[key] = unsaved[key] = answer
                    if len(unsaved) == IN_A_SHARD:
                        self._save(unsaved)
                    bar.update()
        finally:
            self._save(unsaved)
        if failed:
            tell(
                f"Warning: {self._server.name} gave no answer about {failed} of {len(questions)} "
                f"{noun}s. The same command asks about those again."
            )

    def _save(self, answers: dict[str, Any]) -> None:
        if answers:
            texts = [json.dumps(answer).encode() for answer in answers.values()]
            width = max(map(len, texts))
            rows = [np.frombuffer(text.ljust(width), np.uint8) for text in texts]
            self._shards.add(list(answers), {"json": np.stack(rows)})
            note_name(self._server.home, self._server.name)
            answers.clear()
