"""The parameters that `init` chooses for a user's own data, and how long the study should take."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from ..pairs.caveats import FEWEST_PAIRS_FROM_SCRATCH
from ..pairs.table import PairTable
from .release import TOP

RECIPES = TOP / "recipes"
FEW_PAIRS = 5000  # below this, six occurrences would leave too many words unknown
FINE_TUNED_METHODS = ["vanilla", "simi", "filter"]  # with one seed, `random` would settle nothing
FEWEST_STEPS = 60
BYTES_A_TOKEN = 3  # English has about 4.5, and other languages fewer

# The work of the default models, in GFLOP.
SIGLIP_PHOTO, SIGLIP_CAPTION, VLM_PHOTO = 35, 11, 213
VLM_PROMPT_TOKENS, VLM_TOKEN_LEARNT, VLM_PHOTO_CAPTIONED = 80, 0.5, 40
SCRATCH_TRAINING = 8000 * 7
SHARE_OF_MATMUL_SPEED = 0.6
SECONDS_TO_START_STAGES = 300


@dataclass(frozen=True)
class Sizing:
    changes: dict[str, Any]  # of params.yaml, by dotted key
    summary: str
    gigaflop: float


def read_recipe(name: str) -> dict[str, Any]:
    """As DVC reads its -S options."""
    lines = (RECIPES / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    pairs = (line.removeprefix("-S ").split("=") for line in lines)
    return {key: YAML(typ="rt" if "[" in text else "safe").load(text) for key, text in pairs}


def sizing_for(table: PairTable) -> Sizing:
    training = table.only("train")
    pairs, photos = len(training.pairs), table.pairs["sha256"].nunique()
    changes = read_recipe("real-photos") | (
        {"vocabulary.min_count": 2} if pairs < FEW_PAIRS else {}
    )
    changes["retrieval.model.architecture"] = "adapter"
    embedding = photos * SIGLIP_PHOTO + table.pairs["caption"].nunique() * SIGLIP_CAPTION
    if pairs >= FEWEST_PAIRS_FROM_SCRATCH:
        summary = (
            f"With {pairs} training pairs, the study trains a small captioner from nothing. "
            "recipes/pretrained.txt fine-tunes a pretrained one, which is slower."
        )
        return Sizing(changes, summary, embedding + 4 * SCRATCH_TRAINING)

    changes |= read_recipe("pretrained")
    steps = max(FEWEST_STEPS, math.ceil(pairs / changes["train.batch_pairs"]))
    tokens = np.array([len(caption.encode()) for caption in training.captions()]) / BYTES_A_TOKEN
    changes |= {
        "methods": YAML().load(f"[{', '.join(FINE_TUNED_METHODS)}]"),
        "train.max_steps": steps,
        "curriculum.steps": steps // 2,
        "model.max_tokens": int(np.clip(np.quantile(tokens, 0.99) + 8, 32, 512)),
    }
    summary = (
        f"{pairs} training pairs are too few to train a captioner from nothing, so the study "
        f"fine-tunes SmolVLM-256M for {steps} steps with each of {', '.join(FINE_TUNED_METHODS)}."
    )
    tokens_a_pair = VLM_PROMPT_TOKENS * training.pairs["image"].nunique() / pairs + tokens.mean()
    learning = steps * changes["train.batch_pairs"] * tokens_a_pair * VLM_TOKEN_LEARNT
    validating = 3 * table.only("val").pairs["image"].nunique()
    captioning = (
        validating + 2 * table.only("test").pairs["image"].nunique()
    ) * VLM_PHOTO_CAPTIONED
    work = embedding + photos * VLM_PHOTO + len(FINE_TUNED_METHODS) * (learning + captioning)
    return Sizing(changes, summary, work)


def duration(sizing: Sizing) -> str:
    """A rough guess in words, from how fast this machine multiplies matrices."""
    seconds = SECONDS_TO_START_STAGES + sizing.gigaflop / (SHARE_OF_MATMUL_SPEED * _gigaflops())
    minutes = 5 * math.ceil(seconds / 300)
    return f"{minutes} minutes" if minutes < 120 else f"{round(minutes / 60)} hours"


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
