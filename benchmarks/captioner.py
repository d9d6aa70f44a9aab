"""Our captioner beside a stock one: the paper's Transformer on 36 regions of width 2,048.

python -m benchmarks.captioner [--json] [--fp32]
"""

import json
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Annotated, Any

import numpy as np
import torch
import typer
from tabulate import tabulate
from torch import Tensor

from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Captioner, Sizes
from simicl.captioning.decoding import beam_search
from simicl.captioning.hyperparameters import ModelSettings, TrainSettings
from simicl.captioning.task import optimisation_of
from simicl.captioning.training import cross_entropy
from simicl.captioning.transformer import TransformerCaptioner
from simicl.core import hardware
from simicl.core.progress import tell
from simicl.pairs.vocabulary import END, SPECIAL_WORDS
from simicl.training.learner import Learner

from .baseline import Baseline

SIZES = Sizes(regions=36, feature_width=2048, vocabulary=9487, max_words=16)
MODEL = ModelSettings(
    architecture="transformer",
    width=512,
    feedforward=2048,
    heads=8,
    encoder_layers=6,
    decoder_layers=6,
    dropout=0.1,
)
TRAIN = TrainSettings(
    batch_pairs=50,
    learning_rate=3e-4,
    warmup_steps=20_000,
    weight_decay=0.0,
    label_smoothing=0.0,
    max_gradient_norm=1.0,
    average_decay=0.998,
    min_steps_per_validation=1,
    patience=1,
    max_steps=1,
)
# How many of 50 COCO captions have each number of words, once clipped to 16.
CAPTIONS_OF_LENGTH = {8: 9, 9: 11, 10: 10, 11: 8, 12: 5, 13: 3, 14: 1, 15: 1, 16: 2}
# Captions of each image in a batch: all five, or those that fall in the easiest of five buckets.
FULL_BATCH = [5] * 10
FIRST_BUCKET = [1] * 20 + [2] * 10 + [3] * 2 + [4]
SEARCHED_IMAGES, BEAM = 20, 5

Work = Callable[[], int]  # returns the tokens that it learnt from or wrote


def learner_for(model: Captioner, settings: TrainSettings = TRAIN) -> Learner[Captioner]:
    return Learner(model.train(), optimisation_of(settings))


def take_step(learner: Learner[Captioner], batch: Batch, settings: TrainSettings = TRAIN) -> Tensor:
    """As the training loop does. Returns the loss."""
    loss = cross_entropy(learner.model, batch, settings.label_smoothing)
    torch.autograd.backward(loss)
    learner.follow_gradients(settings.learning_rate)
    return loss.detach()


class Contest:
    def __init__(self) -> None:
        self.device = hardware.best_device()
        self.rng = np.random.default_rng(0)
        self.learner = learner_for(TransformerCaptioner(MODEL, SIZES).to(self.device))
        with warnings.catch_warnings(action="ignore"):  # of nested tensors, which pre-norm lacks
            self.baseline = Baseline(MODEL, SIZES).to(self.device)
        self.optimiser = torch.optim.Adam(self.baseline.parameters(), 1e-6)

    def regions(self, images: int) -> np.ndarray:
        return self.rng.random((images, SIZES.regions, SIZES.feature_width), dtype=np.float32)

    def training(self, captions_per_image: list[int]) -> dict[str, Work]:
        spread = np.repeat([*CAPTIONS_OF_LENGTH], [*CAPTIONS_OF_LENGTH.values()])
        lengths = iter(self.rng.permutation(spread))
        words = (len(SPECIAL_WORDS), SIZES.vocabulary)
        captions = [
            [self.rng.integers(*words, next(lengths)).tolist() for _ in range(count)]
            for count in captions_per_image
        ]
        regions = self.regions(len(captions))

        def ours() -> int:
            batch = Batch.collate(regions, captions, self.device)
            take_step(self.learner, batch)
            return len(batch.targets)

        def theirs(bf16: bool) -> int:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                loss = self.baseline.train().loss(
                    torch.as_tensor(regions).to(self.device), captions
                )
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_value_(self.baseline.parameters(), 0.1)
            self.optimiser.step()
            self.optimiser.zero_grad()
            return sum(len(caption) + 1 for own in captions for caption in own)

        return self._sides(ours, theirs)

    def decoding(self) -> dict[str, Work]:
        regions = torch.as_tensor(self.regions(SEARCHED_IMAGES), device=self.device)
        model = self.learner.average
        model.get_parameter("word_bias").data[
            END
        ] = -1e4  # so that no caption ends before the limit
        frozen = model.frozen(hardware.fastest_dtype(self.device))  # once, as for a test split

        def ours() -> int:
            with hardware.mixed_precision(self.device):
                return sum(map(len, beam_search(frozen, regions, BEAM)))

        def theirs(bf16: bool) -> int:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                return sum(map(len, self.baseline.eval().beam_search(regions, BEAM)))

        return self._sides(ours, theirs)

    def race(self, name: str, sides: dict[str, Work], rounds: int) -> dict[str, Any]:
        """Medians over alternating rounds, after one that warms up."""
        tell(f"Timing {name}")
        tokens = {side: work() for side, work in sides.items()}
        times = [{side: self._seconds(work) for side, work in sides.items()} for _ in range(rounds)]
        return {
            side: {"seconds": round(median(t[side] for t in times), 4), "tokens": tokens[side]}
            for side in sides
        }

    def _sides(self, ours: Work, theirs: Callable[[bool], int]) -> dict[str, Work]:
        sides = {"ours": ours, "baseline": lambda: theirs(False)}
        if hardware.has_native_bf16(self.device):
            sides["baseline_bf16"] = lambda: theirs(True)
        return sides

    def _seconds(self, work: Work) -> float:
        def now() -> float:
            if self.device.type == "cuda":
                torch.cuda.synchronize()
            return time.perf_counter()

        started = now()
        work()
        return now() - started


def speedup(race: dict[str, Any], side: str = "baseline") -> float:
    return float(round(race[side]["seconds"] / race["ours"]["seconds"], 2))


def main(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    fp32: Annotated[bool, typer.Option("--fp32", help="As if bf16 were not native.")] = False,
    rounds: Annotated[int, typer.Option(min=1)] = 5,
) -> None:
    if fp32:
        hardware.has_native_bf16 = lambda device: False  # type: ignore[assignment]
    hardware.keep_freed_memory()
    hardware.make_repeatable(0)
    contest = Contest()
    races = {
        "train": contest.race("a training step", contest.training(FULL_BATCH), rounds),
        "first_bucket": contest.race("the first bucket", contest.training(FIRST_BUCKET), rounds),
        "decode": contest.race("beam search", contest.decoding(), rounds),
    }
    precision = "bf16" if hardware.has_native_bf16(contest.device) else "fp32"
    about = {
        "precision": precision,
        "device": contest.device.type,
        "threads": torch.get_num_threads(),
    }
    if as_json:
        speedups = {f"{name}_speedup": speedup(race) for name, race in races.items()}
        print(json.dumps(speedups | about | races))
        return
    rows = [
        [name, side, own["seconds"], own["tokens"], speedup(race, side) if side != "ours" else None]
        for name, race in races.items()
        for side, own in race.items()
    ]
    print(", ".join(f"{key}: {value}" for key, value in about.items()))
    print(tabulate(rows, ["work", "side", "seconds", "tokens", "our speed-up"]))


if __name__ == "__main__":
    typer.run(main)
