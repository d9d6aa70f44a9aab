"""Addup-CL: a detector's doubt about the photo plus a language model's about the caption.

The store keeps every box's entropy, so another λ or K runs neither model again.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.errors import InputError
from ..core.files import text_digest
from ..encoders.checkpoints import checkpoint_digest, checkpoint_folder
from ..encoders.feeding import Steps, on_pictures
from ..encoders.store import Batching, Stored, model_home, photo_key
from ..pairs.photos import aspect_ratio
from ..pairs.shard_files import shard_of
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings

CAPTIONS = Batching("caption", shard=1024, cpu_batch=32, gpu_batch=256, verb="score")
GPU_BATCH_PIXELS = 32 * 224**2  # the detector's memory grows with its pictures' area


class AddupSettings(ScorerSettings):
    weight: float = Field(default=0.6, alias="lambda", ge=0, le=1)
    K: int = Field(default=10, ge=1)
    detector: str = Field(default="facebook/detr-resnet-50", min_length=1)
    detector_size: int = Field(default=224, ge=32)
    language_model: str = Field(default="openai-community/gpt2", min_length=1)

    def models(self) -> list[str]:
        return [self.detector, self.language_model]


def score_addup(table: PairTable, settings: AddupSettings) -> pd.DataFrame:
    visual = _visual_difficulty(table, settings)
    textual = _textual_difficulty(table.captions(), settings.language_model)
    total = settings.weight * visual + (1 - settings.weight) * textual
    return pd.DataFrame({"score": total, "difficulty": total, "visual": visual, "textual": textual})


def detector_batching(size: int) -> Batching:
    gpu_batch = min(64, max(1, GPU_BATCH_PIXELS // size**2))
    return Batching("photo", shard=64, cpu_batch=2, gpu_batch=gpu_batch, verb="score")


def _visual_difficulty(table: PairTable, settings: AddupSettings) -> np.ndarray:
    folder, size = checkpoint_folder(settings.detector), settings.detector_size

    def load() -> Steps:
        from ..encoders.detector import Detector  # seconds of imports

        detector = Detector(folder, size)
        return on_pictures(detector.pixels_of, detector.entropies)

    stored = Stored(
        settings.detector,
        model_home("detector", checkpoint_digest(folder)) / f"photos-{size}",
        detector_batching(size),
        photo_key,
        load,
        order=lambda photo: (shard_of(photo.path), aspect_ratio(photo.path)),
    )
    entropies = stored.get(table.photos(), "entropy")
    if entropies.shape[1] < settings.K:
        raise InputError(
            f"score.addup.K is {settings.K}, but {settings.detector} proposes only "
            f"{entropies.shape[1]} boxes."
        )
    summed: np.ndarray = entropies[:, : settings.K].sum(1, dtype=np.float64)
    return summed


def _textual_difficulty(captions: list[str], name: str) -> np.ndarray:
    folder = checkpoint_folder(name)

    @cache
    def model() -> Any:
        from ..encoders.language_model import LanguageModel

        return LanguageModel(folder)

    stored = Stored(
        name,
        model_home("language-model", checkpoint_digest(folder)) / "captions",
        CAPTIONS,
        text_digest,
        lambda: model().surprise,
        order=lambda caption: len(model().tokenize([caption])[0]),
    )
    return stored.get(captions, "nll").astype(np.float64)


SCORERS = {"addup": Scorer(score_addup, AddupSettings())}
