"""Measure the ranges that `clean --fast` rounds within, on photos, maps, charts and their texts.

python -m benchmarks.fit_int8

Flickr8k is left out, since `benchmarks.shards` measures the result on it.
"""

import typer

from simicl.core.hardware import keep_freed_memory
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.encoders.int8 import write_ranges
from simicl.formats.reading import read_document
from simicl.formats.records import Hints
from simicl.pairs.photos import open_photo
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER

FILES = ["coco/captions.json", "alt-text/pairs.jsonl"]
PHOTOS, CAPTIONS = 24, 96  # of each file


def main() -> None:
    keep_freed_memory()
    photos, captions = [], []
    for file in (DEFAULT_FOLDER / name for name in FILES):
        pairs = {record.image: record.caption for record in read_document(file, Hints()).records}
        photos += [open_photo(file.parent / "images" / name) for name in sorted(pairs)[:PHOTOS]]
        captions += [pairs[name] for name in sorted(pairs)[:CAPTIONS]]
    write_ranges(checkpoint_folder(DEFAULT_ENCODER), photos, captions)


if __name__ == "__main__":
    typer.run(main)
