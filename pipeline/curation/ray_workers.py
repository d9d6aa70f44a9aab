"""What Ray's workers do with a shard. Each hands its row on, with what the user must hear."""

import functools
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import torch

from ..core.errors import InputError
from ..core.files import text_digest
from ..core.hardware import DEVICE_VARIABLE, best_device, described
from ..core.store_folder import CACHE_VARIABLE
from ..encoders.cached import CachedEncoder
from ..formats.records import Hints
from ..formats.shard_survey import survey
from ..pairs.languages import MOSTLY, is_foreign
from ..pairs.photos import Photo
from ..pairs.sentences import pieces
from ..scoring.similarity import MULTILINGUAL

Row = dict[str, Any]  # shard, error and note
MOST_DEATHS = 3  # on one shard


@dataclass(frozen=True)
class Job:
    hints: Hints
    encoder: str
    mark: Path  # which the driver made in $SIMICL_CACHE, and which only a shared one has

    def on_shard(self, work: Callable[[Path], str], row: Row) -> Row:
        """An error goes to the driver as text, since Ray would wrap it in tracebacks."""
        if row["error"]:
            return row
        shard, cache = Path(row["shard"]), self.mark.parent
        os.environ[CACHE_VARIABLE] = str(cache)
        try:
            if not self.mark.exists():
                raise InputError(f"It does not share the store {cache}. Set {CACHE_VARIABLE}.")
            if not os.access(shard, os.R_OK):
                raise InputError(f"It cannot open {shard}. Every machine needs that same path.")
            with self._counted(shard):
                return row | {"note": work(shard)}
        except (InputError, OSError) as error:
            return row | {"error": f"Ray's worker on {platform.node()} stopped: {error}"}

    @contextmanager
    def _counted(self, shard: Path) -> Iterator[None]:
        """Ray would try for ever, or else give up without naming the shard."""
        tally = self.mark / text_digest(ascii(shard))  # which only a worker's death leaves behind
        deaths = tally.stat().st_size if tally.exists() else 0
        if deaths >= MOST_DEATHS:
            raise InputError(
                f"{deaths} workers died on {shard}, perhaps for lack of memory. "
                "What is done stays done."
            )
        tally.write_bytes(b"|" * (deaths + 1))
        try:
            yield
        finally:
            tally.unlink(missing_ok=True)


def read_shard(row: Row, job: Job) -> Row:
    def read(shard: Path) -> str:
        survey(shard, job.hints)
        return ""

    return job.on_shard(read, row)


class ShardEmbedder:
    def __init__(self, job: Job, device: str, threads: int) -> None:
        os.environ[DEVICE_VARIABLE] = device
        torch.set_num_threads(threads)  # Ray would leave one to a worker with a GPU
        self._job, self._encoder = job, functools.cache(CachedEncoder)

    def __call__(self, row: Row) -> Row:
        return self._job.on_shard(self._embed, row)

    def _embed(self, shard: Path) -> str:
        """What `judge` will ask for, if the other shards are in the same languages."""
        records, checks, _ = survey(shard, self._job.hints)
        pairs = [
            (Photo(shard / record.image, check.digest), record.caption)
            for record, check in zip(records, checks, strict=True)
            if check.digest
        ]
        note = f"Ray: a worker computes on {described(best_device())}."
        if pairs and (multilingual := MULTILINGUAL.get(self._job.encoder)):
            foreign = is_foreign([caption for _, caption in pairs])
            is_all = foreign.mean() > MOSTLY
            try:
                self._fill(multilingual, pairs if is_all else list(compress(pairs, foreign)))
            except InputError as error:  # `judge` too goes on without that model
                note = f"Warning: Ray's worker on {platform.node()} skips {multilingual}: {error}"
            else:
                pairs = [] if is_all else pairs
        self._fill(self._job.encoder, pairs)
        return note

    def _fill(self, name: str, pairs: list[tuple[Photo, str]]) -> None:
        if pairs:
            self._encoder(name).photos.fill([photo for photo, _ in pairs])
            texts = [text for _, caption in pairs if caption for text in pieces(caption)]
            self._encoder(name).captions.fill(texts)
