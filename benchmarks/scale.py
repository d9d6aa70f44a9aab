"""Each stage's time and memory at COCO's size and at a tenth of it, on generated data.

python -m benchmarks.scale

The store is filled with random embeddings of SigLIP's width, so that no encoder runs. It needs
8 GB of disk. Memory is the peak of what a stage holds itself, without files that are mapped.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import typer
from PIL import Image
from ruamel.yaml import YAML
from tabulate import tabulate

from simicl.core.files import file_digest, text_digest
from simicl.encoders.cached import CAPTIONS, PHOTOS, CachedEncoder
from simicl.encoders.store_shards import Shards
from simicl.workspace.creation import change
from simicl.workspace.sizing import read_recipe

PROJECT = Path(__file__).parents[1]
COCO_PHOTOS, COCO_CAPTIONS, HELD_OUT_SHARE = 123_000, 617_000, 5000 / 123_000
WORDS, WIDTH, GRID = 9487, 768, 4
STAGES = ["fingerprint", "prepare", "noise", "features", "test_sets", "score filter"]
STAGES += ["findings", "curriculum filter", "budget", "train filter", "evaluate"]
STAGES += ["train_retrieval", "evaluate_retrieval", "report"]


def write_pairs(folder: Path, share: float, rng: np.random.Generator) -> pd.DataFrame:
    photos, captions = round(COCO_PHOTOS * share), round(COCO_CAPTIONS * share)
    for number in range(photos):
        Image.new("RGB", (8, 8), number).save(folder / f"{number}.png")
    owners = np.sort(np.arange(captions) % photos)
    words = (WORDS ** rng.random((captions, 16))).astype(int)  # Zipf's law
    lengths = rng.integers(8, 14, captions)
    texts = [" ".join(f"w{w}" for w in own[:n]) for own, n in zip(words, lengths, strict=True)]
    splits = np.array(["val", "test", "train"])[
        np.minimum(owners // round(photos * HELD_OUT_SHARE), 2)
    ]
    pairs = pd.DataFrame({"image": [f"{n}.png" for n in owners], "caption": texts, "split": splits})
    pairs.to_csv(folder / "captions.csv", index=False)
    return pairs


def fill_store(folder: Path, pairs: pd.DataFrame, rng: np.random.Generator) -> None:
    """A caption's vector lies near its photo's."""
    config = {"model_type": "siglip", "vision_config": {"image_size": GRID, "patch_size": 1}}
    (folder / "encoder").mkdir()
    (folder / "encoder/config.json").write_text(json.dumps(config))
    (folder / "encoder/model.safetensors").touch()
    encoder = CachedEncoder(str(folder / "encoder"))
    owners, images = pairs["image"].factorize()
    vectors = rng.standard_normal((len(images), WIDTH), np.float32)
    patches = rng.standard_normal((PHOTOS.shard, GRID, GRID, WIDTH)).astype(np.float16)
    for start in range(0, len(images), PHOTOS.shard):
        rows = slice(start, start + PHOTOS.shard)
        keys = [file_digest(folder / "photos" / image) for image in images[rows]]
        encoder.grids.shards.add(keys, {"pooled": vectors[rows], "patches": patches[: len(keys)]})
    cut = Shards(encoder.captions.shards.folder.with_name("cut-captions"))
    offsets = rng.standard_normal((CAPTIONS.shard, WIDTH), np.float32)
    for start in range(0, len(pairs), CAPTIONS.shard):
        rows = slice(start, start + CAPTIONS.shard)
        keys = [text_digest(caption) for caption in pairs["caption"][rows]]
        encoder.captions.shards.add(keys, {"pooled": vectors[owners[rows]] + offsets[: len(keys)]})
        cut.add(keys, {"cut": np.zeros(len(keys), bool)})


def write_params(folder: Path) -> None:
    """Training is cut short, since its steps cost the same at any size."""
    params = YAML().load(PROJECT / "params.yaml")
    change(params, read_recipe("real-photos"))
    own = {"layout": "captions", "root": str(folder / "photos"), "file": "captions.csv"}
    params.update(dataset="own", datasets={"own": own}, methods=["filter"], seeds=[0])
    params["features"]["encoder"] = params["score"]["simi"]["encoder"] = str(folder / "encoder")
    params["noise"]["rate"], params["train"]["max_steps"] = 0.1, 50
    params["train"]["stop"] = "patience"  # a budget would take a whole pass
    params["retrieval"]["model"].update(joint_width=16, word_width=8, gru_width=8)
    params["retrieval"]["train"].update(epochs=1, batch_pairs=512, baseline=False)
    params["retrieval"]["evaluate"]["samples"] = [2]
    YAML().dump(params, folder / "params.yaml")


def measure(stage: str, folder: Path) -> tuple[float, float]:
    """Seconds and gigabytes. No Java is on the PATH, so METEOR is left out."""
    command = [sys.executable, "-m", *f"simicl.stages.{stage}".split()]
    environment = os.environ | {"PATH": ""}
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = psutil.Process(process.pid).memory_info()
            peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{stage} failed.")
    return time.perf_counter() - started, peak / 1e9


def run_at(share: float) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(0)
        os.environ["SIMICL_CACHE"] = str(folder / "store")
        (folder / "photos").mkdir()
        fill_store(folder, write_pairs(folder / "photos", share, rng), rng)
        write_params(folder)
        return [measure(stage, folder) for stage in STAGES]


def main(share: float = 1.0) -> None:
    rows = [
        [stage, tenth[0], whole[0], whole[0] / tenth[0], whole[1]]
        for stage, tenth, whole in zip(STAGES, run_at(share / 10), run_at(share), strict=True)
    ]
    print(tabulate(rows, ["stage", "seconds at a tenth", "seconds", "ratio", "GB"], floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
