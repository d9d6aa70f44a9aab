"""Fine-tuning SmolVLM-256M with each adapter, beside a stock peft loop, by the clock.

python -m benchmarks.fine_tuning CAPTIONS IMAGES [--sides answer,whole] [--seconds N]

Every side gets one caption of each training photo, and the photos' image tokens ready-made. Each
trains until its validation CIDEr reaches the goal, or its time is up. Validation is not timed.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
import typer

from simicl.captioning.fine_tuning import Passes, accumulated_loss
from simicl.captioning.hyperparameters import PretrainedSettings
from simicl.captioning.model_folder import pretrained_captioner
from simicl.captioning.pretrained import PretrainedCaptioner
from simicl.core.hardware import keep_freed_memory, make_repeatable
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.encoders.vlm import embedded
from simicl.evaluation.references import References
from simicl.formats.own_data import read_own_data
from simicl.formats.records import Hints
from simicl.training.learner import Learner, Optimisation
from simicl.workspace.sizing import CLIP

from .study import show

BATCH, WARMUP, VALIDATED = 8, 10, 64
RATES = {"answer": 0.002, "whole": 0.001, "stock": 0.002}
Step = Callable[[np.ndarray, float], None]  # on these pairs, at this learning rate


def our_step(captioner: PretrainedCaptioner, pairs: pd.DataFrame, features: ImageFeatures) -> Step:
    examples = captioner.examples(pairs, features)
    if captioner.settings.adapt == "answer":  # whose keys are stored with the photos
        list(examples.passes(np.arange(len(pairs))))
    learner = Learner(captioner.writer, Optimisation(1.0, 0.98, fused_clipping=True))

    def step(batch: np.ndarray, rate: float) -> None:
        passes = Passes(examples.passes(batch), 1 / examples.tokens_of_pair[batch].sum())
        torch.autograd.backward(accumulated_loss(learner.model, passes))
        learner.follow_gradients(rate)

    return step


def stock_step(
    captioner: PretrainedCaptioner, pairs: pd.DataFrame, features: ImageFeatures
) -> Step:
    """peft's usual adapter on all linear layers, and transformers' own loss."""
    vlm, model = captioner.base.vlm, captioner.writer.model
    prompt, rows = vlm.prompt_tokens(captioner.settings.prompt), features.rows_of(pairs["image"])
    answers = captioner.examples(pairs, features).targets
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def step(batch: np.ndarray, rate: float) -> None:
        texts = [torch.tensor(prompt + answers[pair], device=model.device) for pair in batch]
        labels = torch.nn.utils.rnn.pad_sequence(texts, batch_first=True, padding_value=-100)
        inputs = embedded(model, labels.clamp(min=0), features.tokens[rows[batch]])
        labels[:, : len(prompt)] = -100
        model(inputs_embeds=inputs, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        optimiser.zero_grad()

    return step


def batches(pairs: int) -> Iterator[np.ndarray]:
    for seed in count():
        yield from np.array_split(np.random.default_rng(seed).permutation(pairs), pairs // BATCH)


def main(
    captions: Path,
    images: Path,
    sides: str = "answer,stock",
    goal: float = 250,
    seconds: float = 600,
    every: int = 22,
    photos: int = 240,
) -> None:
    keep_freed_memory()
    table = read_own_data(captions, images, Hints()).prepare(True)
    firsts = table.pairs.drop_duplicates("image").sort_values("sha256")[:photos]
    table = replace(table, pairs=table.pairs[table.pairs["image"].isin(firsts["image"])])
    truths, pairs = table.captions_by_image(), firsts[VALIDATED:]
    validation = References({image: truths[image] for image in firsts["image"][:VALIDATED]})
    with tempfile.TemporaryDirectory() as folder:
        name = PretrainedSettings().pretrained
        extract_features(table, FeatureSettings(encoder=CLIP.name, grid=0), Path(folder), name)
        features = ImageFeatures(Path(folder))
        for side in sides.split(","):
            settings = PretrainedSettings(adapt="answer" if side == "answer" else "whole")
            captioner = pretrained_captioner(CachedVlm(name), settings)
            make_repeatable(0)
            if side == "stock":
                captioner.adapted_layers = r".*text_model.*\.\w+_proj"
            captioner.add_adapter()
            captioner.is_quiet = True
            step = (stock_step if side == "stock" else our_step)(captioner, pairs, features)
            taken, curve = 0.0, list[dict[str, object]]()
            for number, batch in enumerate(batches(len(pairs)), 1):
                started = time.perf_counter()
                step(batch, RATES[side] * min(1, number / WARMUP))
                taken += time.perf_counter() - started
                if number % every == 0 or taken >= seconds:
                    written = captioner.caption(features, validation.images, 1)
                    score = fmean(validation.cider_by_image(written))
                    curve.append({"side": side, "seconds": taken, "steps": number, "CIDEr": score})
                    if score >= goal or taken >= seconds:
                        break
            show(curve)
            print(*list(written.values())[:3], sep="\n", end="\n\n")


if __name__ == "__main__":
    typer.run(main)
