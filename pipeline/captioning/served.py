"""A served model as a captioner. The store keeps its captions, so a stopped run goes on."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import InputError
from ..core.files import text_digest
from ..encoders.questions import view_of
from ..encoders.server import Server
from ..encoders.store import Arrays, Batching, Stored, photo_key
from ..pairs.photos import Photo
from ..pairs.table import PairTable

PHOTOS = Batching("photo", shard=16, cpu_batch=16, gpu_batch=None, verb="caption")
MOST_TOKENS = 96
BYTES_KEPT = 2048  # of a caption, since the store's rows are all of one size


class ServedCaptioner:
    def __init__(self, name: str, prompt: str) -> None:
        self._server = server = Server(name)
        self._prompt = prompt
        folder = server.home / f"captions-{text_digest(prompt)[:12]}"
        self._stored = Stored(server.name, folder, PHOTOS, photo_key, lambda: self._arrays)

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]:
        """Always greedy, since servers offer no beams."""
        table = table.one_pair_a_photo()
        rows = self._stored.get(table.photos(), "text")
        texts = (row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in rows)
        return dict(zip(table.pairs["image"], texts, strict=True))

    def _arrays(self, photos: Sequence[Photo]) -> Arrays:
        texts = np.array(self._server.each(self._caption, photos), f"S{BYTES_KEPT}")
        return {"text": texts.view(np.uint8).reshape(len(photos), BYTES_KEPT)}

    def _caption(self, photo: Photo) -> bytes:
        text, _ = self._server.ask(view_of(photo), self._prompt, max_tokens=MOST_TOKENS)
        if not text or text.startswith("<think>"):
            raise InputError(
                f"{self._server.name} wrote no caption for {photo.path}. "
                "Serve a model that answers at once, without thinking first."
            )
        return text.encode(errors="replace")
