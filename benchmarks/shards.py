"""`simicl clean` over shards: beside a stock script, and at two sizes with a tiny encoder.

python -m benchmarks.shards [--json] [--pairs 1000] [--many 1000000]

Each figure is of a whole command with an empty store. 0 leaves a part out. SigLIP gets Flickr8k's
validation photos, each with its first caption, of which a tenth are swapped.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import psutil
import torch
import transformers
import typer
from PIL import Image

from pipeline.core.hardware import best_device, fastest_dtype
from pipeline.core.progress import tell
from pipeline.encoders.checkpoints import checkpoint_folder
from pipeline.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER, CurationData
from .shard_data import Pair, write_parquet, write_shards

CLEAN = [sys.executable, "-c", "from pipeline.commands.main import main; main()", "clean"]
SHARD = 10_000  # pairs, as img2dataset's
THINGS = ["dog", "child", "woman", "bird", "horse", "cyclist", "surfer", "cat", "musician", "man"]


def generated_pairs(numbers: range, side: int) -> Iterator[Pair]:
    """Each photo and each caption differs from all others."""
    rng = np.random.default_rng(numbers.start)
    for number in numbers:
        picture = Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).resize((side, side))
        picture.save(buffer := io.BytesIO(), "JPEG")
        yield (
            buffer.getvalue(),
            f"A {THINGS[number % 10]} is standing near the house number {number}.",
        )


def measured(command: list[Any], store: Path) -> dict[str, float]:
    """Memory is the highest resident size among ten looks a second."""
    started, peak, before = time.perf_counter(), 0, _childrens_cpu_seconds()
    environment = os.environ | {"SIMICL_CACHE": str(store)}
    job = psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL)
    while job.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, job.memory_info().rss)
        time.sleep(0.1)
    if job.returncode:
        raise RuntimeError(f"{command} failed.")
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(_childrens_cpu_seconds() - before, 1),
        "gigabytes": round(peak / 1e9, 2),
    }


def _childrens_cpu_seconds() -> float:
    return os.times().children_user + os.times().children_system


def flickr_pairs(count: int) -> list[Pair]:
    data = CurationData(DEFAULT_FOLDER)
    names = (DEFAULT_FOLDER / "flickr8k/Flickr_8k.devImages.txt").read_text().split()[:count]
    photos = [DEFAULT_FOLDER / "flickr8k/images" / name for name in names]
    givers, swapped = np.arange(count), np.random.default_rng(0).permutation(count)[: count // 10]
    givers[swapped] = np.roll(swapped, 1)
    captions = [data.captions[photos[giver]][0] for giver in givers]
    return list(zip(map(Path.read_bytes, photos), captions, strict=True))


def against_a_stock_script(folder: Path, pairs: int) -> dict[str, Any]:
    write_shards(shards := folder / "in", flickr_pairs(pairs), 250)
    model, device = checkpoint_folder(DEFAULT_ENCODER), best_device()
    dtype = str(fastest_dtype(device)).removeprefix("torch.")
    script = [sys.executable, "-m", "benchmarks.stock_scoring", shards, model, dtype, device]
    runs, findings = {"stock": measured(script, folder)}, {}
    for name, options in (("clean", []), ("fast", ["--fast"])):
        outputs = ["-o", folder / name, "--findings", folder / f"{name}.parquet"]
        runs[name] = measured([*CLEAN, shards, *outputs, *options], folder / f"{name}-store")
        findings[name] = pd.read_parquet(folder / f"{name}.parquet")
    exact, fast = findings.values()
    files = (file for file in (folder / "clean-store").rglob("*") if file.is_file())
    return {
        "exact_speedup": round(runs["stock"]["seconds"] / runs["clean"]["seconds"], 2),
        "fast_speedup": round(runs["stock"]["seconds"] / runs["fast"]["seconds"], 2),
        "fast_agreement": round(float((exact["action"] == fast["action"]).mean()), 4),
        "fast_score_error": round(float((exact["score"] - fast["score"]).std()), 4),
        "store_bytes_per_pair": sum(file.stat().st_size for file in files) // pairs,
        "precision": dtype,
        "pairs": pairs,
        "actions": exact["action"].value_counts().to_dict(),
        **runs,
    }


def write_tiny_encoder(folder: Path) -> None:
    """SigLIP's architecture and tokenizer, with random weights."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint_folder(DEFAULT_ENCODER))
    images = transformers.SiglipImageProcessor(size={"height": 16, "width": 16})
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)
    tower = {"hidden_size": 16, "intermediate_size": 16}
    tower |= {"num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.SiglipConfig(
        text_config=tower | {"max_position_embeddings": 16},
        vision_config=tower | {"image_size": 16, "patch_size": 8},
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)


def at_two_sizes(folder: Path, many: int) -> dict[str, Any]:
    write_tiny_encoder(folder / "tiny")
    runs = {}
    for name, count in (("a_tenth", many // 10), ("many", many)):
        tell(f"Cleaning {count} pairs")
        (source := folder / name).mkdir()
        for start in range(0, count, SHARD):
            pairs = generated_pairs(range(start, min(start + SHARD, count)), 16)
            write_parquet(source / f"{start // SHARD:05}.parquet", list(pairs), start)
        outputs = ["-o", f"{source}-clean", "--findings", f"{source}.parquet"]
        command = [*CLEAN, source, *outputs, "--model", folder / "tiny"]
        runs[name] = {"pairs": count} | measured(command, folder / f"{name}-store")
        tell(str(runs[name]))
    return {"time_ratio": round(runs["many"]["seconds"] / runs["a_tenth"]["seconds"], 2), **runs}


def main(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    pairs: Annotated[int, typer.Option(min=0, max=1000, help="For SigLIP itself.")] = 1000,
    many: Annotated[int, typer.Option(min=0, help="For the tiny encoder.")] = 1_000_000,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        results = against_a_stock_script(Path(folder), pairs) if pairs else {}
        results |= at_two_sizes(Path(folder), many) if many else {}
    print(json.dumps(results) if as_json else "\n".join(f"{k}: {v}" for k, v in results.items()))


if __name__ == "__main__":
    typer.run(main)
