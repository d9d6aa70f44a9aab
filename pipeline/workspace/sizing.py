"""The largest study of a user's own data that this machine should finish in the time allowed.

It always fine-tunes. On a few hundred photos that beats a captioner from nothing by far, and takes
less time than one from nothing needs to become any good.
"""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from ruamel.yaml import YAML

from ..pairs.part import Part
from ..pairs.table import PairTable
from .release import TOP

RECIPES = TOP / "recipes"
FEW_PAIRS = 5000  # below this, six occurrences would leave too many words unknown
METHODS = "vanilla, simi, filter, rewrite"  # docs/captioner.md says why
ENOUGH_PHOTOS = 1000  # from which further seeds tell more than further photos
FEWEST_TRAINING_PHOTOS, FEWEST_HELD_OUT_PHOTOS = 100, 30
TRAINING_PHOTOS_FOR_EACH_HELD_OUT = 8
USUAL_STEPS, FEWEST_STEPS = 60, 20
BYTES_A_TOKEN = 3  # English has about 4.5, and other languages fewer

# The work of the default models, in GFLOP.
SIGLIP_PHOTO, SIGLIP_CAPTION, VLM_PHOTO = 35, 11, 213
VLM_PROMPT_TOKENS, VLM_TOKEN_LEARNT, VLM_PHOTO_CAPTIONED = 80, 0.5, 20
SHARE_OF_MATMUL_SPEED = 0.6
# What no fast GPU saves, in seconds. A photo's are shared among the cores.
SECONDS_TO_START, SECONDS_A_RUN, SECONDS_A_STEP, SECONDS_A_PHOTO = 180, 40, 0.2, 0.05


@dataclass(frozen=True)
class Sizing:
    part: Part
    changes: dict[str, Any]  # of params.yaml, by dotted key
    summary: str


class Data(NamedTuple):
    photos: dict[str, int]  # by split
    captions_per_photo: float
    tokens: float  # of a caption
    batch_pairs: int
    validations: int  # of a run


class Study(NamedTuple):
    training_photos: int
    held_out_photos: int  # at most, in each of the two splits
    steps: int
    seeds: int


def read_recipe(name: str) -> dict[str, Any]:
    """As DVC reads its -S options."""
    lines = (RECIPES / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    pairs = (line.removeprefix("-S ").split("=") for line in lines)
    return {key: YAML(typ="rt" if "[" in text else "safe").load(text) for key, text in pairs}


def sizing_for(table: PairTable, minutes: int) -> Sizing:
    changes, captions = (
        read_recipe("real-photos") | read_recipe("pretrained"),
        table.only("train").captions(),
    )
    tokens = np.array([len(caption.encode()) for caption in captions]) / BYTES_A_TOKEN
    photos = {str(k): int(n) for k, n in table.pairs.groupby("split")["image"].nunique().items()}
    training = changes["train.batch_pairs"], changes["train.min_validations"]
    data = Data(photos, len(captions) / photos["train"], tokens.mean(), *training)
    speed = _gigaflops()
    for study in _studies(data):
        if (needed := _seconds(study, data, speed) / 60) <= minutes:
            break

    changes |= {
        "methods": YAML().load(f"[{METHODS}]"),
        "seeds": YAML().load(str([*range(study.seeds)])),
        "train.max_steps": study.steps,
        "curriculum.steps": math.ceil(study.steps / 2),  # so merges fall on validations
        "model.max_tokens": int(np.clip(np.quantile(tokens, 0.99) + 8, 32, 512)),
        "retrieval.model.architecture": "adapter",
    }
    if len(captions) < FEW_PAIRS:  # for a later study from nothing
        changes["vocabulary.min_count"] = 2
    is_fewer = study.held_out_photos < max(photos["val"], photos["test"])
    part = Part(
        training_photos=study.training_photos if study.training_photos < photos["train"] else None,
        held_out_photos=study.held_out_photos if is_fewer else None,
    )
    whole = _seconds(next(_studies(data)), data, speed) / 60
    return Sizing(part, changes, _summary(study, data, needed, minutes, whole))


def _studies(data: Data) -> Iterator[Study]:
    """From the best to the quickest."""
    everything = data.photos["train"]
    for seeds, fewest in ((3, ENOUGH_PHOTOS), (1, FEWEST_TRAINING_PHOTOS)):
        photos, held_out = everything, max(data.photos["val"], data.photos["test"])
        while True:
            epoch = math.ceil(photos * data.captions_per_photo / data.batch_pairs)
            yield (study := Study(photos, held_out, max(USUAL_STEPS, epoch), seeds))
            if photos <= fewest:
                break
            photos = max(fewest, int(float(f"{0.85 * photos:.2g}")))
            share = photos // TRAINING_PHOTOS_FOR_EACH_HELD_OUT
            held_out = min(held_out, max(FEWEST_HELD_OUT_PHOTOS, share))
    for steps in range(USUAL_STEPS - 10, FEWEST_STEPS - 1, -10):
        yield study._replace(steps=steps, held_out_photos=min(held_out, FEWEST_HELD_OUT_PHOTOS))


def _seconds(study: Study, data: Data, gigaflops: float) -> float:
    validation, test = (min(study.held_out_photos, data.photos[own]) for own in ("val", "test"))
    photos = study.training_photos + validation + test
    runs = study.seeds * len(METHODS.split())
    embedding = photos * (SIGLIP_PHOTO + data.captions_per_photo * SIGLIP_CAPTION + VLM_PHOTO)
    tokens_a_pair = VLM_PROMPT_TOKENS / data.captions_per_photo + data.tokens
    learning = study.steps * data.batch_pairs * tokens_a_pair * VLM_TOKEN_LEARNT
    captioning = (data.validations * validation + 2 * test) * VLM_PHOTO_CAPTIONED
    computing = (embedding + runs * (learning + captioning)) / (SHARE_OF_MATMUL_SPEED * gigaflops)
    feeding = photos * SECONDS_A_PHOTO / (os.cpu_count() or 1)
    launching = runs * (SECONDS_A_RUN + study.steps * SECONDS_A_STEP)
    return SECONDS_TO_START + computing + feeding + launching


def _summary(study: Study, data: Data, needed: float, allowed: int, whole: float) -> str:
    everything, seeds = data.photos["train"], "three seeds" if study.seeds > 1 else "one seed"
    some = f"{study.training_photos} of the" if study.training_photos < everything else "all"
    lines = [
        f"The study fine-tunes SmolVLM-256M on {some} {everything} training photos, for "
        f"{study.steps} steps, with {seeds} for each of {METHODS}.",
        f"It should take roughly {_in_words(needed)} on this machine.",
    ]
    if needed > allowed:
        lines[-1] += f" No useful study fits in {allowed}."
    if whole > needed:
        why = "A verdict needs several seeds. " if study.seeds == 1 else ""
        lines.append(f"{why}Three seeds on all photos take --minutes {5 * math.ceil(whole / 4.5)}.")
    return "\n".join(lines)


def _in_words(minutes: float) -> str:
    return (
        f"{5 * max(1, round(minutes / 5))} minutes"
        if minutes < 120
        else f"{minutes / 60:.0f} hours"
    )


def _gigaflops() -> float:
    import torch

    from ..core.hardware import best_device, fastest_dtype

    side = 768 if best_device().type == "cpu" else 4096
    matrix = torch.ones(side, side, device=best_device(), dtype=fastest_dtype(best_device()))

    def seconds() -> float:
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # which waits for a GPU
        return time.perf_counter() - started

    return 2e-9 * side**3 / min(seconds() for _ in range(8))
