"""Scores from our own retrieval model, which was trained on the very pairs that it scores."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.progress import progress_bar
from ..pairs.table import PairTable
from ..retrieval.collection import Collection, PhotoVectors
from .scorer import Scorer, ScorerSettings, Teacher

PAIRS_AT_ONCE = 1024


class UncertaintySettings(ScorerSettings):
    samples: int = Field(default=50, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**63)


def score_vse_cosine(table: PairTable, settings: ScorerSettings, teacher: Teacher) -> pd.DataFrame:
    """High is easy."""
    cosines = np.concatenate(list(_cosines(table, teacher, None)), axis=1)[0]
    return pd.DataFrame({"score": cosines, "difficulty": -cosines})


def score_uncertainty(
    table: PairTable, settings: UncertaintySettings, teacher: Teacher
) -> pd.DataFrame:
    """The variance of the pair's cosine under MC dropout. Low is easy."""
    variances = np.concatenate([block.var(0) for block in _cosines(table, teacher, settings)])
    return pd.DataFrame({"score": variances, "difficulty": variances})


def _cosines(
    table: PairTable, teacher: Teacher, sampling: UncertaintySettings | None
) -> Iterator[np.ndarray]:
    """Samples by pairs, a block of pairs at a time. Without `sampling`, weights are averaged."""
    # Seconds of imports, which the other scorers need not wait for.
    from ..core.hardware import make_repeatable
    from ..retrieval.retriever import Retriever

    retriever, stored = Retriever.load(teacher.model), PhotoVectors.load(teacher.features)
    make_repeatable(sampling.seed if sampling else 0)
    with progress_bar("Scoring pairs", len(table.pairs), "pair") as bar:
        for start in range(0, len(table.pairs), PAIRS_AT_ONCE):
            part = Collection.of(table.pairs[start : start + PAIRS_AT_ONCE], stored)
            samples = (
                retriever.sample(part, sampling.samples) if sampling else [retriever.embed(part)]
            )
            cosines = [(photos[part.photo_of_caption] * texts).sum(1) for photos, texts in samples]
            yield np.array([sample.tolist() for sample in cosines])
            bar.update(len(part.captions))


SCORERS = {
    "simi-vse": Scorer(score_vse_cosine, teacher="retrieval"),
    "uncertainty": Scorer(score_uncertainty, UncertaintySettings(), teacher="retrieval"),
}
