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
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER, CurationData
from .feeding import write_tiny_encoder
from .shard_data import PHONE, Pair, enlarged, write_parquet, write_shards

SIMICL: list[Any] = [sys.executable, "-c", "from simicl.commands.main import main; main()"]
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
    """On all cores. Memory is the highest resident size among ten looks a second."""
    started, peak, before = time.perf_counter(), 0, _childrens_cpu_seconds()
    environment = os.environ | {"SIMICL_CACHE": str(store)}
    environment.pop("OMP_NUM_THREADS", None)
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


def side_by_side(command: list[Any], store: Path, library: str, *inputs: Path) -> dict[str, Any]:
    """`inputs` are those of the stock script that uses `library`."""
    dtype = str(fastest_dtype(best_device())).removeprefix("torch.")
    script = [sys.executable, "-m", "benchmarks.stock_scoring", library, dtype, best_device()]
    stock, own = measured([*script, *inputs], store), measured(command, store)
    speedup = round(stock["seconds"] / own["seconds"], 2)
    return {"speedup": speedup, "precision": dtype, "stock": stock, "simicl": own}


def flickr_captions(count: int) -> dict[Path, list[str]]:
    captions, folder = CurationData(DEFAULT_FOLDER).captions, DEFAULT_FOLDER / "flickr8k"
    names = (folder / "Flickr_8k.devImages.txt").read_text().split()[:count]
    return {folder / "images" / name: captions[folder / "images" / name] for name in names}


def flickr_pairs(count: int, size: tuple[int, int] | None = None) -> list[Pair]:
    photos = list(captions := flickr_captions(count))
    givers, swapped = np.arange(count), np.random.default_rng(0).permutation(count)[: count // 10]
    givers[swapped] = np.roll(swapped, 1)
    contents = enlarged(photos, size) if size else map(Path.read_bytes, photos)
    return list(zip(contents, [captions[photos[giver]][0] for giver in givers], strict=True))


def against_a_stock_script(folder: Path, pairs: list[Pair], *options: str) -> dict[str, Any]:
    write_shards(shards := folder / "in", pairs, 250)
    store, findings = folder / "store", folder / "findings.parquet"
    clean = [*SIMICL, "clean", shards, "-o", folder / "out", "--findings", findings, *options]
    times = side_by_side(clean, store, "transformers", shards, checkpoint_folder(DEFAULT_ENCODER))
    stored = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
    return times | {
        "pairs": len(pairs),
        "bytes_per_photo": sum(len(photo) for photo, _ in pairs) // len(pairs),
        "store_bytes_per_pair": stored // len(pairs),
        "actions": pd.read_parquet(findings)["action"].value_counts().to_dict(),
    }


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
        command = [*SIMICL, "clean", source, *outputs, "--model", folder / "tiny"]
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
        "flickr8k": (pairs, lambda at, n: against_a_stock_script(at, flickr_pairs(n))),
        "12_megapixels": (large, lambda at, n: against_a_stock_script(at, flickr_pairs(n, PHONE))),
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
