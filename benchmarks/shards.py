"""`simicl clean` over shards beside a stock script, what feeds its models, and how it scales.

python -m benchmarks.shards [--json] [--pairs 400] [--large 200] [--fed 640] [--stored 1000000]
    [--judged 32] [--many 1000000]

Each command runs whole, with an empty store. 0 leaves a part out. SigLIP gets Flickr8k's validation
photos, each with its first caption, of which a tenth are swapped. For `--large` they are enlarged.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import psutil
import typer
from PIL import Image

from simicl.core.hardware import best_device, fastest_dtype
from simicl.core.progress import tell
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER, CurationData
from .feeding import write_tiny_encoder
from .shard_data import PHONE, Pair, enlarged, write_parquet, write_shards

CLEAN = [sys.executable, "-c", "from simicl.commands.main import main; main()", "clean"]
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


def flickr_pairs(count: int, size: tuple[int, int] | None) -> list[Pair]:
    data = CurationData(DEFAULT_FOLDER)
    names = (DEFAULT_FOLDER / "flickr8k/Flickr_8k.devImages.txt").read_text().split()[:count]
    photos = [DEFAULT_FOLDER / "flickr8k/images" / name for name in names]
    givers, swapped = np.arange(count), np.random.default_rng(0).permutation(count)[: count // 10]
    givers[swapped] = np.roll(swapped, 1)
    captions = [data.captions[photos[giver]][0] for giver in givers]
    contents = enlarged(photos, size) if size else map(Path.read_bytes, photos)
    return list(zip(contents, captions, strict=True))


def against_a_stock_script(folder: Path, pairs: list[Pair], with_fast: bool) -> dict[str, Any]:
    write_shards(shards := folder / "in", pairs, 250)
    model, device = checkpoint_folder(DEFAULT_ENCODER), best_device()
    dtype = str(fastest_dtype(device)).removeprefix("torch.")
    script = [sys.executable, "-m", "benchmarks.stock_scoring", shards, model, dtype, device]
    stock = measured(script, folder)

    def clean(name: str, *options: str) -> tuple[dict[str, float], pd.DataFrame]:
        outputs = ["-o", folder / name, "--findings", folder / f"{name}.parquet"]
        run = measured([*CLEAN, shards, *outputs, *options], folder / f"{name}-store")
        speedup = round(stock["seconds"] / run["seconds"], 2)
        return {"speedup": speedup} | run, pd.read_parquet(folder / f"{name}.parquet")

    run, exact = clean("clean")
    files = (file for file in (folder / "clean-store").rglob("*") if file.is_file())
    results = {
        "pairs": len(pairs),
        "precision": dtype,
        "bytes_per_photo": sum(len(photo) for photo, _ in pairs) // len(pairs),
        "store_bytes_per_pair": sum(file.stat().st_size for file in files) // len(pairs),
        "actions": exact["action"].value_counts().to_dict(),
        "stock": stock,
        "clean": run,
    }
    if with_fast and (cause := CachedEncoder(DEFAULT_ENCODER).obstacle_to_quantising()):
        results["fast"] = f"runs exactly, since {cause}"
    elif with_fast:
        run, fast = clean("fast", "--fast")
        results["fast"] = run | {
            "agreement": round(float((exact["action"] == fast["action"]).mean()), 4),
            "score_error": round(float((exact["score"] - fast["score"]).std()), 4),
        }
    return results


def of_feeding(measure: str, folder: Path, count: int) -> Any:
    """In a process of its own, since it may be confined to a core or given a simulated GPU."""
    command = [sys.executable, "-m", "benchmarks.feeding", measure, str(folder), str(count)]
    environment = os.environ | {"SIMICL_CACHE": str(folder / "store")}
    return json.loads(subprocess.check_output(command, env=environment))


def at_two_sizes(folder: Path, many: int) -> dict[str, Any]:
    write_tiny_encoder(folder / "tiny", 16, 8)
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
    pairs: Annotated[int, typer.Option(min=0, max=1000, help="For SigLIP itself.")] = 400,
    large: Annotated[int, typer.Option(min=0, max=1000, help="Likewise, of 12 megapixels.")] = 200,
    fed: Annotated[int, typer.Option(min=0, max=640, help="To a model that is free.")] = 640,
    stored: Annotated[int, typer.Option(min=0, help="Photos, for a lookup.")] = 1_000_000,
    judged: Annotated[int, typer.Option(min=0, max=640, help="Photos, to count waits.")] = 32,
    many: Annotated[int, typer.Option(min=0, help="For the tiny encoder.")] = 1_000_000,
) -> None:
    parts: dict[str, tuple[int, Callable[[Path, int], Any]]] = {
        "flickr8k": (pairs, lambda at, n: against_a_stock_script(at, flickr_pairs(n, None), True)),
        "12_megapixels": (
            large,
            lambda at, n: against_a_stock_script(at, flickr_pairs(n, PHONE), False),
        ),
        "pairs_fed_a_second": (fed, partial(of_feeding, "rates")),
        "lookup": (stored, partial(of_feeding, "lookup")),
        "waits": (judged, partial(of_feeding, "waits")),
        "at_two_sizes": (many, at_two_sizes),
    }
    results = {}
    for name, (count, measure) in parts.items():
        if count:
            with tempfile.TemporaryDirectory() as folder:
                results[name] = measure(Path(folder), count)
            tell(f"{name}: {results[name]}")
    print(json.dumps(results, indent=None if as_json else 2))


if __name__ == "__main__":
    typer.run(main)
