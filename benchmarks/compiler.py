"""Whether `torch.compile` pays for its start-up on the default captioner. It needs a C++ compiler.

python -m benchmarks.compiler
"""

import time

import numpy as np
import typer

from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Captioner, Sizes
from simicl.captioning.transformer import TransformerCaptioner
from simicl.core.hardware import best_device, keep_freed_memory
from simicl.training.learner import Learner

from .captioner import MODEL, learner_for, take_step

SIZES = Sizes(regions=17, feature_width=768, vocabulary=2300, max_words=16)
DEFAULTS = {"width": 192, "feedforward": 512, "heads": 4, "encoder_layers": 1, "decoder_layers": 2}
STEPS = 60


def seconds(learner: Learner[Captioner], seed: int) -> float:
    rng, started = np.random.default_rng(seed), time.perf_counter()
    regions = rng.random((10, SIZES.regions, SIZES.feature_width), dtype=np.float32)
    for lengths in rng.integers(6, 17, (STEPS, 10, 5)):
        captions = [[[4] * length for length in own] for own in lengths]
        take_step(learner, Batch.collate(regions, captions, best_device())).item()
    return time.perf_counter() - started


def main() -> None:
    keep_freed_memory()
    for name in ("plain", "compiled"):
        model = TransformerCaptioner(MODEL.model_copy(update=DEFAULTS), SIZES).to(best_device())
        learner = learner_for(model)
        if name == "compiled":
            model.compile(dynamic=True)
        first, later = seconds(learner, 0), seconds(learner, 1)
        print(f"{name}: {first:.0f} s for {STEPS} steps, then {1000 * later / STEPS:.0f} ms a step")


if __name__ == "__main__":
    typer.run(main)
