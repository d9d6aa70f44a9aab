"""A served model as a captioner. The store keeps its captions, so a stopped run goes on."""

from collections.abc import Callable

from ..encoders.questions import view_of
from ..encoders.served_answers import ServedAnswers
from ..encoders.server import Server
from ..pairs.photos import Photo
from ..pairs.table import PairTable


class ServedCaptioner:
    def __init__(self, name: str, prompt: str) -> None:
        server, self._prompt = Server(name), prompt

        def load() -> Callable[[Photo, str], str]:
            server.try_out(prompt)
            return lambda photo, request: server.ask(view_of(photo), request).answer

        self._answers = ServedAnswers(server, "whole-captions", "photo", load)

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]:
        """Always greedy, since servers offer no beams. A photo without an answer is left out."""
        table = table.one_pair_a_photo()
        texts = self._answers.get([(photo, self._prompt) for photo in table.photos()])
        return {name: text for name, text in zip(table.pairs["image"], texts, strict=True) if text}
