"""Is a method better than a control, or is the gap noise?

Seeds and test images are crossed random effects, and methods are paired on both. A two-way analysis
of variance splits the noise of a difference into a part that more seeds shrink and a part that they
do not. Each part gets the t quantile of its own degrees of freedom (Banerjee, 1961), and the level
is shared among all comparisons (Bonferroni).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean
from typing import Literal

import numpy as np
from scipy import stats

CONTROLS = ("vanilla", "random")
ERROR_RATE = 0.05
MOST_SEEDS = 100
FEW_PHOTOS = 100
TWIN_SHARE = 0.25  # of the most that two methods' difference varies over the seeds


@dataclass(frozen=True)
class Verdict:
    method: str
    control: str
    difference: float
    margin: float | None  # half of the interval; one seed gives none
    seeds_needed: int | None = None  # if the gap and the noise stay as measured
    few_photos: int | None = None  # the test split's size, where that is what limits the verdict

    @property
    def outcome(self) -> Literal["better", "worse", "cannot tell"]:
        if self.margin is None or abs(self.difference) <= self.margin:
            return "cannot tell"
        return "better" if self.difference > 0 else "worse"


@dataclass(frozen=True)
class _Noise:
    """The variance of a mean difference is `of_one_seed` / seeds + `of_the_images`."""

    of_one_seed: float
    of_the_images: float
    methods: int
    images: int
    error_rate: float

    def margins(self, seeds: np.ndarray) -> np.ndarray:
        for_seeds = stats.t.isf(self.error_rate / 2, (self.methods - 1) * (seeds - 1))
        for_images = stats.t.isf(self.error_rate / 2, self.images - 1)
        squares = for_seeds**2 * self.of_one_seed / seeds + for_images**2 * self.of_the_images
        return np.asarray(np.sqrt(squares))


def comparisons(methods: list[str], baseline: str | None = None) -> list[tuple[str, str]]:
    """Each method with each listed control, and then with the baseline. No two meet twice."""
    controls = [name for name in dict.fromkeys([*CONTROLS, baseline]) if name and name in methods]
    return [
        (method, control)
        for position, control in enumerate(controls)
        for method in methods
        if method not in controls[: position + 1]
    ]


def compare_methods(scores: Mapping[str, np.ndarray], baseline: str | None = None) -> list[Verdict]:
    """`scores` holds each method's (seeds, images), all in the same order."""
    pairs = comparisons(list(scores), baseline)
    seeds, images = next(iter(scores.values())).shape
    if seeds == 1 or not pairs:
        return [Verdict(m, c, float((scores[m] - scores[c]).mean()), None) for m, c in pairs]

    # A few seeds say little of their spread, so all methods share what they say.
    family = _families(scores)
    distinct = [scores[method] for method in dict.fromkeys(family.values())]
    pooled = [_seed_variance(a - b) for a, b in combinations(distinct, 2)]
    verdicts = []
    for method, control in pairs:
        gaps = scores[method] - scores[control]
        of_one_seed, methods = _seed_variance(gaps), 2
        if family[method] != family[control]:  # an erratic method keeps its own spread
            of_one_seed, methods = max(fmean(pooled), of_one_seed), len(distinct)
        noise = _Noise(of_one_seed, _image_variance(gaps), methods, images, ERROR_RATE / len(pairs))
        counts = np.arange(seeds, max(seeds, MOST_SEEDS) + 1)
        difference, margins = float(gaps.mean()), noise.margins(counts)
        needed = min(counts[margins < abs(difference)].tolist(), default=None)
        from_photos = gaps.mean(0).var(ddof=1) / images
        is_limited = (
            images < FEW_PHOTOS and 2 * from_photos > of_one_seed / seeds + noise.of_the_images
        )
        few_photos = images if is_limited else None
        verdicts.append(Verdict(method, control, difference, float(margins[0]), needed, few_photos))
    return verdicts


def _families(scores: Mapping[str, np.ndarray]) -> dict[str, str]:
    """For each method, the first that scores nearly as it does, seed by seed and image by image.

    `filter` is `vanilla` where it leaves nothing out. Counted as two, they would pass for a second
    measurement of the seeds' spread, and one that found none.
    """
    apart = {(a, b): (scores[a] - scores[b]).var(0).mean() for a, b in product(scores, repeat=2)}
    near = TWIN_SHARE * max(apart.values())
    return {method: next(m for m in scores if apart[m, method] <= near) for method in scores}


def _seed_variance(gaps: np.ndarray) -> float:
    return float(gaps.mean(1).var(ddof=1))


def _image_variance(gaps: np.ndarray) -> float:
    """Of the mean over images, without the chance that `_seed_variance` already holds."""
    seeds, images = gaps.shape
    residuals = gaps - gaps.mean(0) - gaps.mean(1, keepdims=True) + gaps.mean()
    chance = np.square(residuals).sum() / ((seeds - 1) * (images - 1))
    return max(0.0, float(gaps.mean(0).var(ddof=1) - chance / seeds) / images)
