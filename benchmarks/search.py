"""How a search's confidence bears out on Flickr8k's test photos and on COCO, and its speed.

python -m benchmarks.search [--model DIR] [--photos 100000]

The untrained encoder, or a model that a study trained on Flickr8k. --photos 0 leaves the speed out.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image

from simicl.core.files import file_digest
from simicl.encoders.cached import PHOTOS, CachedEncoder
from simicl.pairs.photos import as_jpeg
from simicl.retrieval.collection import DIRECTIONS, IMAGE_TO_TEXT
from simicl.retrieval.confidence import shipped_calibrations
from simicl.retrieval.retriever import PlainRetriever
from simicl.retrieval.search import Searcher
from simicl.retrieval.trials import reliability, trial_searches
from simicl.scoring.similarity import DEFAULT_ENCODER

from .search_data import collection_of

SEARCH = [sys.executable, "-c", "from simicl.commands.main import main; main()", "search"]
QUERIES = [f"a dog jumps over {count} logs" for count in range(21)]


def confidence_table(searcher: Searcher, sets: list[str]) -> pd.DataFrame:
    retriever, tables = searcher.retriever, {}
    for name in sets:
        whole = collection_of(name, retriever.encoder)
        sparse, own = whole.with_captions(len(whole.images)), searcher.calibrations
        cases = {direction: (direction, whole, own) for direction in DIRECTIONS}
        cases["one caption a photo"] = (IMAGE_TO_TEXT, sparse, own)
        if isinstance(retriever, PlainRetriever):
            for_one = shipped_calibrations(retriever.feature_recipe, one_caption_each=True)
            cases["the same, calibrated for one"] = (IMAGE_TO_TEXT, sparse, for_one)
        for case, (direction, photos, calibrations) in cases.items():
            calibration, rng = calibrations[direction], np.random.default_rng(0)
            trials = trial_searches(retriever, photos, direction, calibration, rng)
            tables[name, case] = reliability(trials, calibration).set_index("gallery")
    return pd.concat(tables).round(2)


def seconds_over(count: int, model: Path | None, folder: Path) -> dict[str, float]:
    """Files that the store is made to know, with random vectors, so that none is embedded."""
    os.environ["SIMICL_CACHE"] = str(folder / "store")
    shards, rng = CachedEncoder(DEFAULT_ENCODER).photos.shards, np.random.default_rng(0)
    blank = as_jpeg(Image.new("RGB", (8, 8)), 75)
    for start in range(0, count, PHOTOS.shard):
        numbers = range(start, min(start + PHOTOS.shard, count))
        (photos := folder / "photos" / str(start)).mkdir(parents=True)
        files = [photos / f"{number}.jpg" for number in numbers]
        for file in files:
            file.write_bytes(blank + file.name.encode())
        vectors = rng.standard_normal((len(files), 768), np.float32)
        shards.add(list(map(file_digest, files)), {"pooled": vectors})

    def timed(queries: list[str]) -> float:
        started, options = time.perf_counter(), ["--model", str(model)] if model else []
        command = [*SEARCH, *queries, "--images", str(folder / "photos"), *options]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    first, later, many = timed(QUERIES[:1]), timed(QUERIES[:1]), timed(QUERIES)
    each = (many - later) / len(QUERIES[1:])
    return {"first command": first, "later command": later, "each further query": each}


def main(
    model: Annotated[Path | None, typer.Option(help="A study's data/retrieval/model.")] = None,
    photos: Annotated[int, typer.Option(min=0)] = 100_000,
    sets: Annotated[str, typer.Option(help="Of val, test and coco.")] = "test,coco",
) -> None:
    searcher = Searcher(model or CachedEncoder(DEFAULT_ENCODER))
    if sets:
        print(confidence_table(searcher, sets.split(",")).to_string())
    if photos:
        with tempfile.TemporaryDirectory() as folder:
            for what, seconds in seconds_over(photos, model, Path(folder)).items():
                print(f"{what} over {photos} photos: {seconds:.2f} seconds")


if __name__ == "__main__":
    typer.run(main)
