"""How often the verdicts err, and how often they find a true gain, in simulated studies.

python -m benchmarks.verdict
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from simicl.report.verdicts import Standings
from simicl.study.verdict import compare_methods

METHODS = ("vanilla", "random", "simi", "filter")  # a gain is the last one's
STUDIES, PHOTOS, LEVEL = 1000, 2500, 55.0


def final_scores(
    rng: np.random.Generator,
    seeds: int,
    methods: Sequence[str] = METHODS,
    gain: float = 0.0,
    seed_noise: float = 0.7,
    taste: float = 15.0,
    erratic: float = 1.0,
    photos: int = PHOTOS,
    folds: int = 1,
) -> dict[str, pd.DataFrame]:
    """Skewed scores of Flickr8k's spread. A method's `taste` for a photo outlasts its seeds."""
    difficulty = rng.gamma(2.5, LEVEL / 2.5, photos)
    is_tested = np.arange(seeds)[:, None] % folds == np.arange(photos) % folds
    scores = {}
    for method in methods:
        is_last = method == methods[-1]
        of_seed = rng.normal(0, seed_noise * (erratic if is_last else 1), (seeds, 1))
        of_run = difficulty * rng.gamma(5, 1 / 5, (seeds, photos))
        own = of_run + of_seed + rng.normal(0, taste, photos) + gain * is_last
        scores[method] = pd.DataFrame(np.where(is_tested, own, np.nan))
    return scores


def is_found(rng: np.random.Generator, **design: Any) -> bool:
    """With a `gain`, that method's win. Without, any verdict that the level is to hold for."""
    scores = final_scores(rng, **design)
    standings = Standings(compare_methods(scores), [next(iter(scores))])
    if design.get("gain"):
        return list(scores)[-1] in [verdict.method for verdict in standings.ranked("better")]
    claims = [*standings.ranked(), standings.of_the_leaders()]
    return any(verdict and verdict.outcome != "cannot tell" for verdict in claims)


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for truth in ({}, {"erratic": 5}, {"gain": 3}, {"gain": 6}):
        found = [
            np.mean([is_found(rng, seeds=seeds, folds=5, **truth) for _ in range(STUDIES)])
            for seeds in (5, 10)
        ]
        rows.append([truth or "no difference", *(f"{share:.1%}" for share in found)])
    print(tabulate(rows, ["truth", "five runs", "ten runs"]))


if __name__ == "__main__":
    main()
