"""Simi-CL with ViLT: the probability that its head gives to a match. High is easy."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from ..core.files import text_digest
from ..encoders.cached import stored_overflow
from ..encoders.checkpoints import (
    SETTING_FILES,
    checkpoint_digest,
    checkpoint_folder,
    model_files,
    read_config,
    settings_digest,
)
from ..encoders.families import Overflow
from ..encoders.feeding import Steps, photo_reader
from ..encoders.store import Batching, Stored, model_home
from ..pairs.photos import Photo, aspect_ratio
from ..pairs.shard_files import shard_of
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings

PAIRS = Batching("pair", shard=120, cpu_batch=5, gpu_batch=60, verb="score")
PROCESSOR_FILES = ["preprocessor_config.json", "processor_config.json"]

Pair = tuple[Photo, str]


class ViltSettings(ScorerSettings):
    model: str = Field(min_length=1)
    processor: str = Field(default="dandelin/vilt-b32-mlm", min_length=1)

    def models(self) -> list[str]:
        return [self.model]

    def fallbacks(self) -> list[str]:
        return [self.processor]


def score_matching(table: PairTable, settings: ViltSettings) -> pd.DataFrame:
    folder, processor_folder, home = _folders(settings)

    def load() -> Steps:
        from ..encoders.vilt import Vilt  # seconds of imports, which a full store never needs

        model = Vilt(folder, processor_folder)
        read = photo_reader(model.pixels_of)

        def prepare(batch: Sequence[Pair]) -> list[tuple[Any, str]]:
            read_once = cache(read)
            return [(read_once(photo), caption) for photo, caption in batch]

        return Steps(prepare, model.match)

    shape = cache(aspect_ratio)  # most of a sequence is patches, so the shape decides its length
    stored = Stored[Pair](
        settings.model,
        home / "pairs",
        PAIRS,
        lambda pair: text_digest(pair[0].sha256 + pair[1]),
        load,
        order=lambda pair: (shard_of(pair[0].path), shape(pair[0].path), pair[0].sha256, pair[1]),
    )
    pairs = list(zip(table.photos(), table.captions(), strict=True))
    logits = stored.get(pairs, "logit").astype(np.float64)
    # The order comes from the logits, since the sigmoid saturates into ties.
    return pd.DataFrame({"score": np.exp(-np.logaddexp(0, -logits)), "difficulty": -logits})


def _folders(settings: ViltSettings) -> tuple[Path, Path, Path]:
    """The model's, its processor's, and their place in the store."""
    folder = processor_folder = checkpoint_folder(settings.model)
    if not any((folder / file).is_file() for file in PROCESSOR_FILES):
        processor_folder = model_files(settings.processor, SETTING_FILES)
    digest = text_digest(checkpoint_digest(folder) + settings_digest(processor_folder))
    return folder, processor_folder, model_home("vilt", digest)


def _cut(table: PairTable, settings: ViltSettings) -> np.ndarray:
    folder, processor_folder, home = _folders(settings)

    def load() -> Overflow:
        from ..encoders.loading import overflow_of

        return overflow_of(processor_folder, read_config(folder).get("max_position_embeddings", 40))

    return stored_overflow(settings.model, home, load).get(table.captions(), "cut")


def _vilt(model: str) -> Scorer:
    defaults = ViltSettings(model=f"dandelin/vilt-b32-{model}")
    return Scorer(score_matching, defaults, with_model=lambda m: ViltSettings(model=m), cut=_cut)


SCORERS = {
    "simi-vilt": _vilt("mlm-itm"),
    "simi-vilt-cc": _vilt("finetuned-coco"),
    "simi-vilt-fl": _vilt("finetuned-flickr30k"),
}
