"""How many steps every method gets. Only plain training's validation decides."""

import math
from dataclasses import dataclass, field
from statistics import fmean

from ..captioning.hyperparameters import Decoding
from ..core.files import read_table
from ..curriculum.plan import Plan
from ..evaluation.references import References
from .run import Run, Test
from .runs import Study, finish

FEWEST_STEPS = 50
LEAST_GAIN = 0.03  # of the validation score, for which twice the steps are worth their time
MOST_PASSES = 100


@dataclass(frozen=True)
class Budget:
    steps: int
    tried: dict[int, float] = field(default_factory=dict)  # the validation score of each budget


def find_budget(study: Study, plain: Plan) -> Budget:
    """`plain` has the training pairs of fold 0, whose test photos so stay unseen.

    With `max_steps: auto`, the steps double for as long as that clearly raises the score.
    """
    settings, folds = study.recipe.train, study.folds
    pairs = max(len(folds.only(fold, "train").pairs) for fold in folds)
    one_pass = math.ceil(pairs / settings.batch_pairs)
    if settings.stop == "patience":
        return Budget(MOST_PASSES * one_pass if settings.max_steps == "auto" else settings.steps)
    if settings.max_steps != "auto":
        return Budget(max(settings.steps, one_pass))

    validation = References(folds.only(0, "val").captions_by_image())
    tests = [Test("", validation.images, study.features, study.digest)]
    seeds = [0, len(folds)] if study.is_small else [0]  # a small model's scores vary more

    def score_of(run: Run) -> float:
        """CIDEr alone is blind to long captions, where `overlap` then outweighs it."""
        written = dict(read_table(run.captioned())[["image", "caption"]].to_numpy())
        return fmean(validation.cider_by_image(written)) + fmean(validation.overlaps(written))

    def score(steps: int) -> float:
        runs = [study.run(plain, seed, steps, Decoding(beam=1), tests) for seed in seeds]
        finish(runs, f"A budget of {steps} steps")
        return round(fmean(map(score_of, runs)), 2)

    steps = first_budget(one_pass)
    tried = {steps: score(steps)}
    while 2 * steps <= max(MOST_PASSES * one_pass, 8 * FEWEST_STEPS):
        tried[2 * steps] = score(2 * steps)
        if tried[2 * steps] <= (1 + LEAST_GAIN) * tried[steps]:
            break
        steps *= 2
    return Budget(steps, tried)


def first_budget(one_pass: int) -> int:
    """Of 50, 100, 200 and so on, so that a few pairs more or less change nothing."""
    return int(FEWEST_STEPS * 2 ** max(0, math.ceil(math.log2(one_pass / FEWEST_STEPS))))
