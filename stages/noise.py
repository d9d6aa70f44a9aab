"""Write the training pairs, with `noise.rate` of their captions swapped among photos."""

from dataclasses import replace

import numpy as np

from pipeline.datasets.noise import NoiseSettings, caption_sources
from pipeline.datasets.table import PairTable
from pipeline.encoders.cached import CachedEncoder
from pipeline.files import read_record
from pipeline.progress import tell

from .workspace import FINGERPRINTS, PREPARED, TRAINING, run


def sources_among_similar(table: PairTable, settings: NoiseSettings, name: str) -> np.ndarray:
    encoder = CachedEncoder(name)
    encoder.store_photos(table.paths_by_digest())
    photo_of_pair, digests = table.pairs["sha256"].factorize()
    vectors = encoder.photos.rows(list(digests), "pooled")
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
