"""The time and memory of `simicl order` on many pairs whose embeddings are in the store."""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from PIL import Image

from simicl.core.files import file_digest, text_digest
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.store_shards import Shards
from simicl.scoring.similarity import DEFAULT_ENCODER

CAPTIONS_A_PHOTO, WIDTH = 5, 768


def write_pairs(file: Path, pairs: int) -> tuple[list[str], list[str]]:
    """Returns the photos' hashes, and the captions. JSON Lines hold chats."""
    names = [f"{number // CAPTIONS_A_PHOTO:08}.png" for number in range(pairs)]
    file.parent.mkdir(parents=True, exist_ok=True)
    rng, digests = np.random.default_rng(0), []
    for photo in map(file.with_name, names[::CAPTIONS_A_PHOTO]):
        Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).save(photo)
        digests.append(file_digest(photo))
    captions = [f"A brown dog runs through the tall grass beside lake {n}" for n in range(pairs)]
    table = pa.table({"image": names, "caption": captions})
    if file.suffix == ".parquet":
        pq.write_table(table, file)
    elif file.suffix == ".csv":
        table.to_pandas().to_csv(file, index=False)
    else:
        with file.open("w") as lines:
            for name, caption in zip(names, captions, strict=True):
                said = {"user": "<image>Describe this image.", "assistant": caption}
                turns = [{"role": role, "content": text} for role, text in said.items()]
                print(json.dumps({"messages": turns, "images": [name]}), file=lines)
    return digests, captions


def fill_the_store(digests: list[str], captions: list[str]) -> None:
    """With random vectors under the default encoder's keys, so that nothing is embedded."""
    encoder, rng = CachedEncoder(DEFAULT_ENCODER), np.random.default_rng(0)
    texts = list(map(text_digest, captions))
    for stored, keys, size in ((encoder.photos, digests, 64), (encoder.captions, texts, 256)):
        for start in range(0, len(keys), size):
            own = keys[start : start + size]
            stored.shards.add(own, {"pooled": rng.random((len(own), WIDTH), np.float32)})
    lengths = Shards(encoder.captions.shards.folder.with_name("cut-captions"))
    for start in range(0, len(texts), 8192):
        lengths.add(own := texts[start : start + 8192], {"cut": np.zeros(len(own), bool)})


def prepare(file: Path, pairs: int) -> None:
    fill_the_store(*write_pairs(file, pairs))


def main(pairs: int = 1_000_000, ending: str = "jsonl", folder: Path | None = None) -> None:
    """A `folder` keeps the data for the next run."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (folder or Path(scratch)).resolve()
        os.environ["SIMICL_CACHE"] = str(folder / "store")
        if not (file := folder / f"pairs.{ending}").exists():
            with ProcessPoolExecutor(1) as pool:  # or the command would start with its memory
                pool.submit(prepare, file, pairs).result()
        started = time.perf_counter()
        command = ["simicl", "order", file.name, "-o", f"out.{ending}", "--epochs", "3"]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
        assert status == 0
        print(
            f"{time.perf_counter() - started:.0f} s, {usage.ru_utime:.0f} CPU-seconds, "
            f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB"  # Linux counts in KiB
        )


if __name__ == "__main__":
    typer.run(main)
