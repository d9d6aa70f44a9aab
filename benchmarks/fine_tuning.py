"""An epoch of our fine-tuning beside a stock peft loop over pixels, with the same model and view.

python -m benchmarks.fine_tuning [--json] [--pairs N]
"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import peft
import torch
import typer
from PIL import Image
from tabulate import tabulate
from transformers import AutoModelForImageTextToText, AutoProcessor

from simicl.captioning.caption_trees import CaptionTrees
from simicl.captioning.fine_tuning import FineTuning
from simicl.captioning.hyperparameters import PretrainedSettings
from simicl.captioning.rounds import rounds_of
from simicl.captioning.tree_captioner import TreeCaptioner
from simicl.core.hardware import best_device, fastest_dtype, keep_freed_memory
from simicl.curriculum.plan import Plan
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.checkpoints import checkpoint_folder
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.pairs.source import prepare_photos
from simicl.training.learner import Learner

from .captioner import TRAIN

BATCH_PAIRS = 10
WORDS = ["a", "man", "dog", "red", "table", "with", "on", "the", "street", "standing", "two"]
SIGLIP = FeatureSettings(encoder="google/siglip-base-patch16-224", grid=1)


def generated_pairs(folder: Path, count: int, captions_a_photo: int) -> pd.DataFrame:
    """640 by 480 JPEG files, and captions of 8 to 13 words, as in COCO."""
    rng = np.random.default_rng(captions_a_photo)
    names = [f"{number // captions_a_photo}.jpg" for number in range(count)]
    for name in dict.fromkeys(names):
        pixels = rng.integers(0, 256, (30, 40, 3), np.uint8)
        Image.fromarray(pixels).resize((640, 480)).save(folder / name)
    captions = [" ".join(rng.choice(WORDS, rng.integers(8, 14))) + "." for _ in names]
    return pd.DataFrame({"image": names, "caption": captions})


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if best_device().type == "cuda":
        torch.cuda.synchronize()
    return round(time.perf_counter() - started, 2)


def our_epoch(captioner: TreeCaptioner, pairs: pd.DataFrame, folder: Path) -> Callable[[], None]:
    trees = CaptionTrees(pairs, ImageFeatures(folder), captioner.base.vlm, captioner.settings)
    settings = TRAIN.model_copy(update={"batch_pairs": BATCH_PAIRS, "max_steps": len(pairs)})
    rounds = rounds_of(Plan.of(pairs), settings, 0)
    task = FineTuning(captioner.writer.train(), trees, rounds, lambda _: [0.0], settings, 0)
    learner = Learner(task.model, task.optimisation)

    def epoch() -> None:
        for batch in task.batches(task.plan(0)):
            torch.autograd.backward(task.loss(learner.model, batch, 1)[0])
            learner.follow_gradients(1e-4)

    return epoch


def stock_epoch(captioner: TreeCaptioner, pairs: pd.DataFrame, folder: Path) -> Callable[[], None]:
    source, device = checkpoint_folder(captioner.settings.pretrained), best_device()
    processor = AutoProcessor.from_pretrained(source)
    base = AutoModelForImageTextToText.from_pretrained(source, dtype=fastest_dtype(device))
    model = peft.get_peft_model(base, captioner.adapter_config()).to(device).train()
    optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], 1e-4)
    prompt = captioner.base.vlm.prompt(captioner.settings.prompt)
    prompt_length = len(captioner.prompt_tokens())

    def epoch() -> None:
        for start in range(0, len(pairs), BATCH_PAIRS):
            batch = pairs[start : start + BATCH_PAIRS]
            inputs = processor(
                text=[f"{prompt} {caption}<end_of_utterance>" for caption in batch["caption"]],
                images=[[Image.open(folder / name)] for name in batch["image"]],
                do_image_splitting=False,
                padding=True,
                padding_side="right",
                return_tensors="pt",
            ).to(device)
            labels = inputs.input_ids.masked_fill(inputs.attention_mask == 0, -100)
            labels[:, :prompt_length] = -100
            model(**inputs, labels=labels, use_cache=False).loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    return epoch


def race(captioner: TreeCaptioner, count: int, captions_a_photo: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pairs = generated_pairs(folder, count, captions_a_photo)
        table = prepare_photos(folder, list(pairs["image"].unique()))
        embedding = seconds(lambda: captioner.base.photos.fill(table.photos()))
        extract_features(table, SIGLIP, folder / "features", captioner.settings.pretrained)
        ours = our_epoch(captioner, pairs, folder / "features")
        first, second = seconds(ours), seconds(ours)
        stock_epoch(captioner, pairs[:1], folder)()  # to warm up
        stock = seconds(stock_epoch(captioner, pairs, folder))
    return {
        "captions_a_photo": captions_a_photo,
        "stock_seconds": stock,
        "first_epoch_seconds": round(embedding + first, 2),
        "later_epoch_seconds": second,
        "speedup": round(stock / second, 2),
    }


def main(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    pairs: Annotated[int, typer.Option(min=BATCH_PAIRS)] = 20,
) -> None:
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as store:
        os.environ["SIMICL_CACHE"] = store
        settings = PretrainedSettings()
        captioner = TreeCaptioner(CachedVlm(settings.pretrained), settings)
        captioner.add_adapter()
        races = [race(captioner, pairs, captions_a_photo) for captions_a_photo in (5, 1)]
    about: dict[str, Any] = {"precision": str(fastest_dtype(best_device())), "pairs": pairs}
    print(
        json.dumps(about | {"races": races}) if as_json else f"{about}\n{tabulate(races, 'keys')}"
    )


if __name__ == "__main__":
    typer.run(main)
