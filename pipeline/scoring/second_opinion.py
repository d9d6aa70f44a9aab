"""A vision-language model's answer to whether the photo shows the caption. High is easy."""

import threading
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.errors import InputError
from ..core.files import text_digest
from ..core.progress import tell
from ..encoders.cached_vlm import CachedVlm
from ..encoders.checkpoints import is_served
from ..encoders.feeding import chunks, joined
from ..encoders.served_answers import ServedAnswers
from ..encoders.served_judge import served_judge
from ..encoders.server import Server
from ..encoders.store import Arrays, Batching, Stored, pair_key
from ..pairs.photos import Photo
from ..pairs.sentences import pieces
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings

if TYPE_CHECKING:
    from ..encoders.chat_judge import ChatJudge

DEFAULT_VLM = "HuggingFaceTB/SmolVLM-500M-Instruct"
SENTENCES = Batching("sentence", shard=40, cpu_batch=10, gpu_batch=80, verb="judge")
MOST_IN_A_TREE = 10  # sentences, since attention grows with the square of their tokens
ANSWERS = "answers-1"  # another question, or another cut into words, needs another folder
TREE_ANSWERS = "answers-2"
SERVED_ANSWERS = "whole-answers"

Claim = tuple[Photo, str]
Judging = Callable[[Sequence[Claim]], Arrays]


class VlmSettings(ScorerSettings):
    model: str = Field(default=DEFAULT_VLM, min_length=1)

    def models(self) -> list[str]:
        return [self.model]


class SecondOpinion:
    """The store keeps each sentence's answers, and for a SmolVLM each photo's tokens."""

    def __init__(self, name: str) -> None:
        self.judges_words = not is_served(name)  # or else it has only "yes"
        self._name, self._tokens = name, None
        self._places: dict[str, int] = {}
        if is_served(name):
            server = Server(name)
            self._served = ServedAnswers(
                server, SERVED_ANSWERS, "sentence", lambda: served_judge(server)
            )
        elif (model := CachedVlm(name)).keeps_tokens:
            self._tokens = model.photos_to_judge
            folder = model.home / TREE_ANSWERS
            self._yes = self._words = self._stored(folder, lambda: _tree_judge(model))
        else:
            # The template is in no other hash. Words triple the cost, so they are stored apart.
            kind = f"{ANSWERS}-{text_digest(model.chat.prompt(''))[:12]}"
            self._yes = self._stored(
                model.home / f"{kind}-yes", lambda: _photo_by_photo(_chat_judge(model).yes)
            )
            self._words = self._stored(
                model.home / f"{kind}-words", lambda: _photo_by_photo(_chat_judge(model).words)
            )

    def _stored(self, folder: Path, load: Callable[[], Judging]) -> Stored[Claim]:
        return Stored(self._name, folder, SENTENCES, pair_key, load, self._place)

    def _place(self, claim: Claim) -> int:
        """Photos keep their first order, which is that of their stored tokens."""
        return self._places.setdefault(claim[0].sha256, len(self._places))

    def about(self, claims: Sequence[Claim], *names: str) -> list[np.ndarray]:
        """The arrays of `Judge.judge` that have these names, with a row for each claim. It is NaN
        where a server gave no answer."""
        if not self.judges_words:
            if names != ("yes",):
                raise InputError("A served model judges sentences, and cannot point at a word.")
            return [np.array(self._served.get(claims), np.float32)]
        if self._tokens and (unanswered := self._yes.missing(claims)):
            self._tokens.fill([photo for photo, _ in unanswered])
        return [(self._yes if name == "yes" else self._words).get(claims, name) for name in names]


def _by_photo(claims: Sequence[Claim]) -> list[tuple[Photo, Sequence[str]]]:
    return [
        (photo, sentences)
        for photo, own in groupby(claims, lambda claim: claim[0])
        for sentences in chunks([text for _, text in own], MOST_IN_A_TREE)
    ]


def _photo_by_photo(judge: Callable[[Photo, Sequence[str]], Arrays]) -> Judging:
    return lambda claims: joined([judge(*own) for own in _by_photo(claims)])


def _tree_judge(model: CachedVlm) -> Judging:
    from ..encoders.vlm_judge import Judge  # which imports torch

    judge, reading = Judge(model.vlm).judge, threading.Lock()

    def about(claims: Sequence[Claim]) -> Arrays:
        photos, sentences = zip(*_by_photo(claims), strict=True)
        with reading:
            tokens = model.photos_to_judge.get(photos, "tokens")
        if model.vlm.model.device.type == "cpu":  # which would pay for the padding
            return joined([judge(t[None], [s]) for t, s in zip(tokens, sentences, strict=True)])
        return judge(tokens, sentences)

    return about


def _chat_judge(model: CachedVlm) -> "ChatJudge":
    from ..encoders.chat_judge import ChatJudge

    return ChatJudge(model.chat, model.model)


def score_second_opinion(table: PairTable, settings: VlmSettings) -> pd.DataFrame:
    """A caption of several sentences is as good as its worst."""
    sentences = list(map(pieces, table.captions()))
    claims = [(photo, s) for photo, own in zip(table.photos(), sentences, strict=True) for s in own]
    (answers,) = SecondOpinion(settings.model).about(claims, "yes")
    starts = np.cumsum([0, *map(len, sentences)])[:-1]
    logits = np.minimum.reduceat(answers.astype(np.float64), starts)
    if not (is_judged := ~np.isnan(logits)).any():
        raise InputError(f"{settings.model} has judged none of the pairs.")
    if unjudged := (~is_judged).sum():
        tell(f"{unjudged} pair(s) have no score. They count as the easiest, so that they stay.")
    logits[~is_judged] = logits[is_judged].max() + 1
    scores = np.where(is_judged, np.exp(-np.logaddexp(0, -logits)), np.nan)
    return pd.DataFrame({"score": scores, "difficulty": -logits})


SCORERS = {
    "simi-vlm": Scorer(
        score_second_opinion, VlmSettings(), with_model=lambda m: VlmSettings(model=m)
    )
}
