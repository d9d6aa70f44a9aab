"""How often the verdicts err, and how often they find a true gain, in simulated studies.

python -m benchmarks.verdict
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pipeline.evaluation.budget import shared_budget
from pipeline.evaluation.verdict import Verdict, compare_means, compare_methods
from tabulate import tabulate

METHODS = ("vanilla", "random", "simi", "filter", "conditioned")  # a gain is the last one's
STUDIES_WITHOUT, STUDIES_WITH_A_GAIN = 1000, 300
PHOTOS, LEVEL = 1000, 75.0
NOISE_OF_A_PHOTO = 40.0  # from one checkpoint to the next, as `final_scores` has it between seeds
STEPS_TO_LEARN = 800  # after which a run has 63% of its final score
EPOCH = 600
FIRST_EPOCHS = {
    "random": [200] * 4 + [400] * 3,
    "simi": [200] * 5 + [400] * 3,
    "filter": [360] * 20,
}


def final_scores(
    rng: np.random.Generator,
    seeds: int,
    methods: Sequence[str] = METHODS,
    gain: float = 0.0,
    seed_noise: float = 1.5,
    taste: float = 15.0,
    erratic: float = 1.0,
    photos: int = PHOTOS,
) -> dict[str, np.ndarray]:
    """Skewed scores of Flickr8k's spread. A method's `taste` for a photo outlasts its seeds."""
    difficulty = rng.gamma(2.5, LEVEL / 2.5, photos)
    scores = {}
    for method in methods:
        is_last = method == methods[-1]
        of_seed = rng.normal(0, seed_noise * (erratic if is_last else 1), (seeds, 1))
        of_run = difficulty * rng.gamma(5, 1 / 5, (seeds, photos))
        scores[method] = of_run + of_seed + rng.normal(0, taste, photos) + gain * is_last
    return scores


def curve(
    rng: np.random.Generator, method: str, level: float, speed: float, photos: int
) -> pd.DataFrame:
    """Validated after each of the method's epochs, until it stops at a step of its own."""
    steps = np.cumsum(FIRST_EPOCHS.get(method, []) + [EPOCH] * 10)
    steps = steps[steps <= rng.uniform(3000, 6000)]
    learnt = 1 - np.exp(-steps * speed * rng.lognormal(0, 0.05) / STEPS_TO_LEARN)
    noise = rng.normal(0, NOISE_OF_A_PHOTO / np.sqrt(photos), len(steps))
    return pd.DataFrame({"step": steps, "CIDEr": learnt * (level + noise)})


def study(
    rng: np.random.Generator,
    seeds: int,
    gain: float = 0.0,
    speed: float = 1.0,
    seed_noise: float = 1.5,
    taste: float = 15.0,
    photos: int = PHOTOS,
) -> tuple[list[Verdict], list[Verdict]]:
    """The verdicts on better and on sooner."""
    scores = final_scores(rng, seeds, METHODS, gain, seed_noise, taste, photos=photos)
    curves = {}
    for method in METHODS:
        own_gain, own_speed = (gain, speed) if method == METHODS[-1] else (0, 1)
        level = LEVEL + own_gain + rng.normal(0, taste / np.sqrt(photos))
        levels = rng.normal(level, seed_noise, seeds)
        curves[method] = [curve(rng, method, own, own_speed, photos) for own in levels]
    budget = shared_budget(curves)
    assert budget
    return compare_methods(scores), compare_means(budget.means, photos, scores)


def rates(**design: Any) -> list[str]:
    """With no true difference, of any winner. Otherwise, of the last method's win over vanilla."""
    rng, is_true = np.random.default_rng(0), "gain" in design or "speed" in design

    def finds(verdicts: list[Verdict]) -> bool:
        if is_true:
            return verdicts[len(METHODS) - 2].outcome == "better"
        return any(verdict.outcome != "cannot tell" for verdict in verdicts)

    studies = STUDIES_WITH_A_GAIN if is_true else STUDIES_WITHOUT
    found = np.array([[*map(finds, study(rng, **design))] for _ in range(studies)])
    return [f"{share:.1%}" for share in (*found.mean(0), found.any(1).mean())]


def main() -> None:
    truths: list[dict[str, float]] = [{}, {"gain": 3}, {"gain": 6}, {"gain": 12}, {"speed": 1.25}]
    rows = [
        [truth or "no difference", seeds, *rates(seeds=seeds, **truth)]
        for seeds in (3, 5)
        for truth in truths
    ]
    print(tabulate(rows, ["truth", "seeds", "better", "sooner", "either"]))


if __name__ == "__main__":
    main()
