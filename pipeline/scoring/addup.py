"""Addup-CL: a detector's doubt about the photo plus a language model's about the caption.

The store keeps every box's entropy, so another λ or K runs neither model again.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..datasets.photos import aspect_ratio
from ..datasets.table import PairTable
from ..encoders.checkpoints import checkpoint_digest, checkpoint_folder
from ..encoders.filling import (
    Arrays,
    Batching,
    announce_missing,
    fill,
    model_home,
    open_unchanged,
    text_key,
)
from ..encoders.store import EmbeddingStore
from ..errors import InputError
from .settings import AddupSettings

PHOTOS = Batching("photo", shard=64, cpu_batch=2, verb="score")
CAPTIONS = Batching("caption", shard=1024, cpu_batch=32, verb="score")


def score_addup(table: PairTable, settings: AddupSettings) -> pd.DataFrame:
    visual = _visual_difficulty(table, settings)
    textual = _textual_difficulty(table.pairs["caption"].tolist(), settings.language_model)
    total = settings.weight * visual + (1 - settings.weight) * textual
    return pd.DataFrame({"score": total, "difficulty": total, "visual": visual, "textual": textual})


def _visual_difficulty(table: PairTable, settings: AddupSettings) -> np.ndarray:
    folder = checkpoint_folder(settings.detector)
    home = model_home("detector", checkpoint_digest(folder))
    store = EmbeddingStore(home / f"photos-{settings.detector_size}")
    paths = table.paths_by_digest()
    if missing := announce_missing(settings.detector, store, list(paths), PHOTOS):
        from .detector import Detector  # seconds of imports, which a full store never needs

        detector = Detector(folder, settings.detector_size)

        def detect(digests: Sequence[str]) -> Arrays:
            return detector.entropies([open_unchanged(paths[key], key) for key in digests])

        fill(store, sorted(missing, key=lambda key: aspect_ratio(paths[key])), detect, PHOTOS)

    entropies = store.rows(table.pairs["sha256"].tolist(), "entropy")
    if entropies.shape[1] < settings.K:
        raise InputError(
            f"score.addup.K is {settings.K}, but {settings.detector} proposes only "
            f"{entropies.shape[1]} boxes."
        )
    summed: np.ndarray = entropies[:, : settings.K].sum(1, dtype=np.float64)
    return summed


def _textual_difficulty(captions: list[str], name: str) -> np.ndarray:
    folder = checkpoint_folder(name)
    store = EmbeddingStore(model_home("language-model", checkpoint_digest(folder)) / "captions")
    keys = [text_key(caption) for caption in captions]
    by_key = dict(zip(keys, captions, strict=True))
    if missing := announce_missing(name, store, list(by_key), CAPTIONS):
        from .language_model import LanguageModel

        model = LanguageModel(folder)
        tokens = dict(zip(missing, model.tokenize([by_key[key] for key in missing]), strict=True))
        by_length = sorted(missing, key=lambda key: len(tokens[key]))
        fill(store, by_length, lambda batch: model.surprise([tokens[k] for k in batch]), CAPTIONS)
    return store.rows(keys, "nll").astype(np.float64)
