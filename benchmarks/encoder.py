"""Filling the store from JPEG files and text, beside the bare model on ready tensors.

python -m benchmarks.encoder
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import typer
from PIL import Image
from transformers import SiglipModel

from simicl.core.files import file_digest
from simicl.core.hardware import best_device, fastest_dtype, keep_freed_memory
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.pairs.photos import Photo
from simicl.scoring.similarity import DEFAULT_ENCODER

COCO_PHOTO = (640, 480)
CAPTIONS_PER_PHOTO = 4


def rate(work: Callable[[], object], count: int) -> float:
    started = time.perf_counter()
    work()
    return count / (time.perf_counter() - started)


@torch.inference_mode()
def bare_rate(tower: torch.nn.Module, inputs: torch.Tensor) -> float:
    """At the best of a few batch sizes."""

    def at(size: int) -> float:
        batches = torch.split(inputs, size)
        tower(batches[0])
        return rate(lambda: [tower(batch).pooler_output.cpu() for batch in batches], len(inputs))

    return max(at(size) for size in ((4, 16) if inputs.is_cpu else (64, 256)))


def write_photos(folder: Path, count: int) -> list[Photo]:
    rng, paths = np.random.default_rng(0), [folder / f"{number}.jpg" for number in range(count)]
    for path in paths:
        Image.fromarray(rng.integers(0, 256, (120, 160, 3), np.uint8)).resize(COCO_PHOTO).save(path)
    return [Photo(path, file_digest(path)) for path in paths]


def main() -> None:
    keep_freed_memory()
    device = best_device()
    dtype, photos = fastest_dtype(device), 64 if device.type == "cpu" else 2048
    captions = [f"A dog jumps over {n} logs." for n in range(photos * CAPTIONS_PER_PHOTO)]
    bare = SiglipModel.from_pretrained(checkpoint_folder(DEFAULT_ENCODER), dtype=dtype)
    pixels = torch.randn(photos, 3, 224, 224, device=device, dtype=dtype)
    tokens = torch.randint(1000, (len(captions), 64), device=device)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIMICL_CACHE"] = folder
        encoder, paths = CachedEncoder(DEFAULT_ENCODER), write_photos(Path(folder), photos + 1)
        encoder.captions.fill(["These load the towers."])
        encoder.photos.fill([paths.pop()])
        rates = {
            "photos": (
                rate(lambda: encoder.photos.fill(paths), photos),
                bare_rate(bare.vision_model.to(device), pixels),
            ),
            "captions": (
                rate(lambda: encoder.captions.fill(captions), len(captions)),
                bare_rate(bare.text_model.to(device), tokens),
            ),
        }
    print(f"{DEFAULT_ENCODER} in {dtype} on {device.type}, a second:")
    for noun, (ours, alone) in rates.items():
        print(f"{ours:.1f} {noun} into the store, {alone:.1f} for the bare model")


if __name__ == "__main__":
    typer.run(main)
