"""Simi-CL with ViLT: the probability that its head gives to a match. High is easy."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..datasets.photos import aspect_ratio
from ..datasets.table import PairTable
from ..encoders.checkpoints import (
    SETTING_FILES,
    checkpoint_digest,
    checkpoint_folder,
    model_files,
    settings_digest,
)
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
from .settings import ViltSettings

PAIRS = Batching("pair", shard=120, cpu_batch=5, verb="score")
PROCESSOR_FILES = ["preprocessor_config.json", "processor_config.json"]


def score_matching(table: PairTable, settings: ViltSettings) -> pd.DataFrame:
    folder = processor_folder = checkpoint_folder(settings.model)
    if not any((folder / file).is_file() for file in PROCESSOR_FILES):
        processor_folder = model_files(settings.processor, SETTING_FILES)
    digest = text_key(checkpoint_digest(folder) + settings_digest(processor_folder))
    store = EmbeddingStore(model_home("vilt", digest) / "pairs")

    pairs = list(zip(table.pairs["sha256"], table.pairs["caption"], strict=True))
    keys = [text_key(photo + caption) for photo, caption in pairs]
    by_key, paths = dict(zip(keys, pairs, strict=True)), table.paths_by_digest()
    if missing := announce_missing(settings.model, store, list(by_key), PAIRS):
        from .vilt import Vilt  # seconds of imports, which a full store never needs

        model = Vilt(folder, processor_folder)

        def match(batch: Sequence[str]) -> Arrays:
            digests, captions = zip(*(by_key[key] for key in batch), strict=True)
            distinct = list(dict.fromkeys(digests))
            photos = [open_unchanged(paths[digest], digest) for digest in distinct]
            return model.match(photos, [distinct.index(digest) for digest in digests], [*captions])

        # Most of a sequence is patches, so the photo's shape decides its length.
        shapes = {digest: aspect_ratio(path) for digest, path in paths.items()}
        fill(store, sorted(missing, key=lambda k: (shapes[by_key[k][0]], by_key[k])), match, PAIRS)

    logits = store.rows(keys, "logit").astype(np.float64)
    # The order comes from the logits, since the sigmoid saturates into ties.
    return pd.DataFrame({"score": np.exp(-np.logaddexp(0, -logits)), "difficulty": -logits})
