"""What keeps a device waiting, with models that cost nearly nothing. `benchmarks.shards` runs it.

python -m benchmarks.feeding MEASURE FOLDER COUNT
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import transformers

from simicl.core.files import text_digest
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.cached_vlm import PHOTOS
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.encoders.store import Stored
from simicl.pairs.source import prepare_photos
from simicl.scoring.second_opinion import DEFAULT_VLM, SecondOpinion
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER
from .shard_data import ORDINARY, PHONE, enlarged

TINY_TOWER = {"hidden_size": 16, "intermediate_size": 16}
TINY_TOWER |= {"num_hidden_layers": 1, "num_attention_heads": 1}


def write_tiny_encoder(folder: Path, side: int, patch_side: int) -> None:
    """SigLIP's architecture and tokenizer, with random weights."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint_folder(DEFAULT_ENCODER))
    images = transformers.SiglipImageProcessor(size={"height": side, "width": side})
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)
    config = transformers.SiglipConfig(
        text_config=TINY_TOWER | {"max_position_embeddings": 16},
        vision_config=TINY_TOWER | {"image_size": side, "patch_size": patch_side},
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)


def write_tiny_judge(folder: Path) -> None:
    """The default judge's architecture and processor, with random weights."""
    real = checkpoint_folder(DEFAULT_VLM)
    transformers.AutoProcessor.from_pretrained(real).save_pretrained(folder)
    config = transformers.AutoConfig.from_pretrained(real)
    config.vision_config.update(TINY_TOWER)
    config.text_config.update(TINY_TOWER | {"num_key_value_heads": 1})
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)


def coco_photos(count: int) -> list[Path]:
    return sorted((DEFAULT_FOLDER / "coco").rglob("*.jpg"))[:count]


def write_photos(folder: Path, contents: Sequence[bytes]) -> list[str]:
    """Bytes after a JPEG's end give each folder's files keys of their own."""
    folder.mkdir()
    for number, content in enumerate(contents):
        (folder / f"{number}.jpg").write_bytes(content + folder.name.encode())
    return [f"{number}.jpg" for number in range(len(contents))]


def rates(folder: Path, count: int) -> dict[str, float]:
    """Pairs a second, from the check of the files to the store. The model reads 224 pixels."""
    write_tiny_encoder(folder / "free", 224, 224)
    encoder, cores, found = CachedEncoder(str(folder / "free")), os.sched_getaffinity(0), {}

    def feed(name: str, contents: Sequence[bytes]) -> None:
        names = write_photos(folder / name, contents)
        started = time.perf_counter()
        photos, checked = prepare_photos(folder / name, names).photos(), time.perf_counter()
        encoder.photos.fill(photos)
        encoder.captions.fill([f"A dog stands near the house {name} {own}." for own in names])
        found[name] = round(len(names) / (time.perf_counter() - started), 1)
        if name.startswith("640"):  # a large photo is decoded by its check alone
            found[f"{name}_after_the_check"] = round(len(names) / (time.perf_counter() - checked))

    feed("warm-up", list(enlarged(coco_photos(2), ORDINARY)))
    found.clear()
    for kind, size, photos in (
        ("640x480", ORDINARY, count),
        ("12_megapixels", PHONE, count // 16 + 1),
    ):
        contents = list(enlarged(coco_photos(photos), size))
        for some in sorted({1, len(cores)}):
            os.sched_setaffinity(0, sorted(cores)[:some])
            torch.set_num_threads(some)
            feed(f"{kind}_on_{some}_cores", contents)
    return found


def lookup(folder: Path, count: int) -> dict[str, float]:
    """Of one photo among `count`, in files as small as the judge's. A row holds one number."""
    stored = Stored[str]("judge", folder / "lookup", PHOTOS, str, lambda: sys.exit("Not stored."))
    keys = [text_digest(str(number)) for number in range(count)]
    (folder / "lookup").mkdir()
    with patch("simicl.encoders.store_shards.write_bytes", Path.write_bytes):  # for speed
        for start in range(0, count, PHOTOS.shard):
            own = keys[start : start + PHOTOS.shard]
            stored.shards.add(own, {"tokens": np.ones(len(own))})
    wanted, started = keys[:: max(1, count // 100)], time.perf_counter()
    for key in wanted:
        stored.get([key], "tokens")
    return {"milliseconds": round((time.perf_counter() - started) / len(wanted) * 1000, 2)}


def waits(folder: Path, count: int) -> dict[str, float]:
    """Of the second opinion for each photo with five captions, on a simulated GPU of 16 GB."""
    write_tiny_judge(folder / "judge")
    sys.path.append(str(DEFAULT_FOLDER.parent / "tools"))
    simulated = __import__("simulated_cuda")
    simulated.card.total_memory = 16 * 2**30

    first, *photos = prepare_photos(Path(), list(map(str, coco_photos(count + 1)))).photos()
    judge = SecondOpinion(str(folder / "judge"))
    judge.about([(first, "This loads the model.")], "yes")
    simulated.waits.clear()
    judge.about([(photo, f"A dog near {n} houses.") for photo in photos for n in range(5)], "yes")
    return {"per_photo": round(simulated.waits.total() / count, 2)}


if __name__ == "__main__":
    measure, place, size = sys.argv[1:]
    measures = {own.__name__: own for own in (rates, lookup, waits)}
    print(json.dumps(measures[measure](Path(place), int(size))))
