"""Write the training pairs, with `noise.rate` of their captions made wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simicl.core.progress import tell
from simicl.curation.noise import NoiseSettings, caption_sources, with_wrong_details
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.table import PairTable

from .workspace import PREPARED, TRAINING, Record, embed_with_grids, run


def sources_among_similar(table: PairTable, settings: NoiseSettings, name: str) -> np.ndarray:
    embed_with_grids(table, name)
    photo_of_pair = table.pairs["sha256"].factorize()[0]
    vectors = CachedEncoder(name).photos.get([*dict.fromkeys(table.photos())], "pooled")
    return caption_sources(table.pairs, settings, lambda rows: vectors[photo_of_pair[rows]])


def main(record: Record) -> None:
    settings = NoiseSettings.model_validate(record["settings"])
    table = PairTable.load(PREPARED).only("train")
    true = table.pairs["caption"]
    if settings.kind == "detail":
        captions = pd.array(with_wrong_details(table.pairs, settings), dtype="str")
    elif settings.kind == "similar":
        captions = true.array[sources_among_similar(table, settings, record["encoder"])]
    else:
        captions = true.array[caption_sources(table.pairs, settings)]
    swapped = true != captions
    replace(table, pairs=table.pairs.assign(caption=captions, swapped=swapped)).save(TRAINING)
    if settings.rate:
        verb = "Changed a detail of" if settings.kind == "detail" else "Swapped"
        tell(f"{verb} {swapped.sum()} of {len(swapped)} training captions.")


if __name__ == "__main__":
    run("noise", main)
