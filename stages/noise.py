"""Write the training pairs, with `noise.rate` of their captions swapped among photos."""

from dataclasses import replace

import numpy as np

from pipeline.core.files import read_record
from pipeline.core.progress import tell
from pipeline.curation.noise import NoiseSettings, caption_sources
from pipeline.encoders.cached import CachedEncoder
from pipeline.pairs.table import PairTable

from .workspace import FINGERPRINTS, PREPARED, TRAINING, run


def sources_among_similar(table: PairTable, settings: NoiseSettings, name: str) -> np.ndarray:
    photo_of_pair = table.pairs["sha256"].factorize()[0]
    vectors = CachedEncoder(name).photos.get([*dict.fromkeys(table.photos())], "pooled")
    return caption_sources(table.pairs, settings, lambda rows: vectors[photo_of_pair[rows]])


def main() -> None:
    record = read_record(FINGERPRINTS / "noise.json")
    settings = NoiseSettings.model_validate(record["settings"])
    table = PairTable.load(PREPARED).only("train")
    if settings.kind == "similar":
        sources = sources_among_similar(table, settings, record["encoder"])
    else:
        sources = caption_sources(table.pairs, settings)
    swapped = sources != np.arange(len(sources))
    pairs = table.pairs.assign(caption=table.pairs["caption"].array[sources], swapped=swapped)
    replace(table, pairs=pairs).save(TRAINING)
    if settings.rate:
        tell(f"Swapped {swapped.sum()} of {len(swapped)} training captions.")


if __name__ == "__main__":
    run(main)
