"""A vision-language model's answer to whether the photo shows the caption. High is easy."""

import threading
from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.files import text_digest
from ..encoders.cached_vlm import CachedVlm
from ..encoders.checkpoints import is_served
from ..encoders.store import Arrays, Batching, Stored, joined
from ..pairs.photos import Photo
from ..pairs.sentences import pieces
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"
SENTENCES = Batching("sentence", shard=40, cpu_batch=10, gpu_batch=10, verb="judge")
ANSWERS = "answers-1"  # another question, or another cut into words, needs another folder

Claim = tuple[Photo, str]


class VlmSettings(ScorerSettings):
    model: str = Field(default=DEFAULT_VLM, min_length=1)

    def models(self) -> list[str]:
        return [self.model]


class SecondOpinion:
    """The store keeps each photo's tokens and each sentence's answers."""

    def __init__(self, name: str) -> None:
        self.judges_words = not is_served(name)  # or else it has only "yes"
        model = CachedVlm(name)

        def load_judge() -> Callable[[Sequence[Claim]], Arrays]:
            from ..encoders.vlm_judge import Judge  # which imports torch

            judge, reading = Judge(model.vlm).judge, threading.Lock()

            def about(photo: Photo, claims: list[Claim]) -> Arrays:
                with reading:
                    (tokens,) = self._tokens.get([photo], "tokens")
                return dict(judge(tokens, [text for _, text in claims]))

            return lambda batch: joined(
                [about(p, [*own]) for p, own in groupby(batch, lambda c: c[0])]
            )

        self._tokens = model.photos
        self._answers = Stored[Claim](
            name,
            model.home / ANSWERS,
            SENTENCES,
            lambda claim: text_digest(claim[0].sha256 + claim[1]),
            load_judge,
            order=lambda claim: claim[0].sha256,
        )

    def about(self, claims: Sequence[Claim], *names: str) -> list[np.ndarray]:
        """The arrays of `Judge.judge` that have these names, with a row for each claim."""
        if unanswered := self._answers.missing(claims):
            self._tokens.fill([photo for photo, _ in unanswered])
        return [self._answers.get(claims, name) for name in names]


def score_second_opinion(table: PairTable, settings: VlmSettings) -> pd.DataFrame:
    """A caption of several sentences is as good as its worst."""
    sentences = list(map(pieces, table.captions()))
    claims = [(photo, s) for photo, own in zip(table.photos(), sentences, strict=True) for s in own]
    (answers,) = SecondOpinion(settings.model).about(claims, "yes")
    starts = np.cumsum([0, *map(len, sentences)])[:-1]
    logits = np.minimum.reduceat(answers.astype(np.float64), starts)
    return pd.DataFrame({"score": np.exp(-np.logaddexp(0, -logits)), "difficulty": -logits})


SCORERS = {
    "simi-vlm": Scorer(
        score_second_opinion, VlmSettings(), with_model=lambda m: VlmSettings(model=m)
    )
}
