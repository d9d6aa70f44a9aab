"""Scores from our own retrieval model, which was trained on the very pairs that it scores."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ..datasets.table import PairTable
from ..progress import progress_bar
from ..retrieval.collection import Collection
from ..retrieval.vectors import PhotoVectors
from .settings import ScorerSettings, UncertaintySettings

PAIRS_AT_ONCE = 1024


def score_vse_cosine(
    table: PairTable, settings: ScorerSettings, model: Path, vectors: Path
) -> pd.DataFrame:
    """High is easy."""
    cosines = np.concatenate(list(_cosines(table, model, vectors, None)), axis=1)[0]
    return pd.DataFrame({"score": cosines, "difficulty": -cosines})


def score_uncertainty(
    table: PairTable, settings: UncertaintySettings, model: Path, vectors: Path
) -> pd.DataFrame:
    """The variance of the pair's cosine under MC dropout. Low is easy."""
    variances = np.concatenate(
        [block.var(0) for block in _cosines(table, model, vectors, settings)]
    )
    return pd.DataFrame({"score": variances, "difficulty": variances})


def _cosines(
    table: PairTable, model: Path, vectors: Path, sampling: UncertaintySettings | None
) -> Iterator[np.ndarray]:
    """Samples by pairs, a block of pairs at a time. Without `sampling`, weights are averaged."""
    # Seconds of imports, which the other scorers need not wait for.
    from ..hardware import make_repeatable
    from ..retrieval.retriever import Retriever

    retriever, stored = Retriever.load(model), PhotoVectors.load(vectors)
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
