"""Write each fold's training pairs, with `noise.rate` of their captions made wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simicl.core.progress import tell
from simicl.curation.noise import NoiseSettings, caption_sources, with_wrong_details
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.table import PairTable
from simicl.study.folds import Folds

from .workspace import PREPARED, TRAINING, Record, embed_with_grids, in_fold, run


def sources_among_similar(table: PairTable, settings: NoiseSettings, name: str) -> np.ndarray:
    embed_with_grids(table, name)
    photo_of_pair = table.pairs["sha256"].factorize()[0]
    vectors = CachedEncoder(name).photos.get([*dict.fromkeys(table.photos())], "pooled")
    return caption_sources(table.pairs, settings, lambda rows: vectors[photo_of_pair[rows]])


def with_noise(table: PairTable, record: Record) -> PairTable:
    settings = NoiseSettings.model_validate(record["settings"])
    true = table.pairs["caption"]
    if settings.kind == "detail":
        captions = pd.array(with_wrong_details(table.pairs, settings), dtype="str")
    elif settings.kind == "similar":
        captions = true.array[sources_among_similar(table, settings, record["encoder"])]
    else:
        captions = true.array[caption_sources(table.pairs, settings)]
    return replace(table, pairs=table.pairs.assign(caption=captions, swapped=true != captions))


def main(record: Record) -> None:
    folds = Folds.load(PREPARED)
    for fold in reversed(range(len(folds))):
        (table := with_noise(folds.only(fold, "train"), record)).save(in_fold(TRAINING, fold))
    if record["settings"]["rate"]:
        verb = "Changed a detail of" if record["settings"]["kind"] == "detail" else "Swapped"
        where = ", and likewise in the other folds" * (len(folds) > 1)
        tell(
            f"{verb} {table.pairs['swapped'].sum()} of {len(table.pairs)} training captions{where}."
        )


if __name__ == "__main__":
    run("noise", main)
