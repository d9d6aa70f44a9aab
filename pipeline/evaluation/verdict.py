"""Is a method better than another, or is the gap noise?

Seeds and photos are crossed random effects, and methods are paired on both. A two-way analysis of
variance splits the noise of a difference into a part that more seeds shrink and a part that they do
not. Each part gets the t quantile of its own degrees of freedom (Banerjee, 1961). The level holds
for all pairs of methods together (Tukey), so the leaders may be picked after seeing the scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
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

Scores = Mapping[str, np.ndarray]  # each method's (seeds, photos), all in the same order


@dataclass(frozen=True)
class Verdict:
    method: str
    control: str
    difference: float
    margin: float | None  # half of the interval; one seed gives none
    seeds_needed: int | None = None  # if the gap and the noise stay as measured

    @property
    def outcome(self) -> Literal["better", "worse", "cannot tell"]:
        if self.margin is None or abs(self.difference) <= self.margin:
            return "cannot tell"
        return "better" if self.difference > 0 else "worse"

    @property
    def is_identical(self) -> bool:
        return self.margin == self.difference == 0

    @property
    def short_of(self) -> Literal["seeds", "photos"] | None:
        """What an open question needs more of."""
        if self.outcome != "cannot tell" or self.is_identical:
            return None
        return "seeds" if self.margin is None or self.seeds_needed else "photos"

    def reversed(self) -> "Verdict":
        return replace(self, method=self.control, control=self.method, difference=-self.difference)


@dataclass(frozen=True)
class _Noise:
    """The variance of a mean difference is `of_one_seed` / seeds + `of_the_photos`."""

    of_one_seed: float
    methods: int  # that `of_one_seed` was measured on
    of_the_photos: float
    photos: int  # that `of_the_photos` was measured on

    def margins(self, seeds: np.ndarray, error_rate: float) -> np.ndarray:
        for_seeds = stats.t.isf(error_rate / 2, (self.methods - 1) * (seeds - 1))
        for_photos = stats.t.isf(error_rate / 2, self.photos - 1)
        squares = for_seeds**2 * self.of_one_seed / seeds + for_photos**2 * self.of_the_photos
        return np.asarray(np.sqrt(squares))


def controls_among(methods: list[str], baseline: str | None = None) -> list[str]:
    """Where there is none, the first method stands in."""
    named = [name for name in dict.fromkeys([*CONTROLS, baseline]) if name and name in methods]
    return named or methods[:1]


def comparisons(methods: list[str], baseline: str | None = None) -> list[tuple[str, str]]:
    """Every two methods once. The second is a control, or else the one listed earlier."""
    ordered = dict.fromkeys([*controls_among(methods, baseline), *methods])
    return [(method, control) for control, method in combinations(ordered, 2)]


def compare_methods(scores: Scores, baseline: str | None = None) -> list[Verdict]:
    """By the mean of `scores`."""
    pairs = comparisons(list(scores), baseline)
    seeds, photos = next(iter(scores.values())).shape
    if seeds == 1 or not pairs:
        return [Verdict(m, c, float((scores[m] - scores[c]).mean()), None) for m, c in pairs]

    of_seeds = _seed_noise({m: own.mean(1) for m, own in scores.items()}, _families(scores))
    counts, verdicts = np.arange(seeds, max(seeds, MOST_SEEDS) + 1), []
    for method, control in pairs:
        gaps = scores[method] - scores[control]
        noise = _Noise(*of_seeds[method, control], _photo_variance(gaps) / photos, photos)
        difference, margins = float(gaps.mean()), noise.margins(counts, _level(len(scores)))
        needed = min(counts[margins < abs(difference)].tolist(), default=None)
        # So few photos may hide their own part of the noise, which no seed would remove.
        most_from_photos = gaps.mean(0).var(ddof=1) / photos
        whole = noise.of_one_seed / seeds + noise.of_the_photos
        if photos < FEW_PHOTOS and 2 * most_from_photos > whole:
            needed = None
        verdicts.append(Verdict(method, control, difference, float(margins[0]), needed))
    return verdicts


def compare_means(
    means: Mapping[str, np.ndarray], photos: int, alike: Scores, baseline: str | None = None
) -> list[Verdict]:
    """By each seed's mean score on `photos` photos, whose own scores are unknown.

    How much a gap varies from photo to photo is measured on `alike`, the same runs' scores of other
    photos. It is at least as much as if the gap were a share of each photo's score.
    """
    pairs = comparisons(list(means), baseline)
    seeds, measured_on = next(iter(alike.values())).shape
    if seeds == 1 or not pairs:
        return [Verdict(m, c, float((means[m] - means[c]).mean()), None) for m, c in pairs]

    family = _families(alike)
    for method, control in pairs:  # runs may be one and the same at first, and part only later
        if np.array_equal(means[method], means[control]):
            family[method] = family[control]
    of_seeds, verdicts = _seed_noise(means, family), []
    for method, control in pairs:
        difference = float((means[method] - means[control]).mean())
        both = (alike[method] + alike[control]).mean(0)
        as_a_share = (difference * both.std(ddof=1) / both.mean()) ** 2 if both.any() else 0.0
        of_one_photo = max(_photo_variance(alike[method] - alike[control]), as_a_share)
        noise = _Noise(*of_seeds[method, control], of_one_photo / photos, measured_on)
        margin = float(noise.margins(np.array(seeds), _level(len(means))))
        verdicts.append(Verdict(method, control, difference, margin))
    return verdicts


@cache
def _level(methods: int) -> float:
    """The error rate of one comparison at which all pairs together have ERROR_RATE."""
    widest_gap = stats.studentized_range.isf(ERROR_RATE, methods, np.inf) / np.sqrt(2)
    return float(2 * stats.norm.sf(widest_gap))


def _seed_noise(
    means: Mapping[str, np.ndarray], family: Mapping[str, str]
) -> dict[tuple[str, str], tuple[float, int]]:
    """For each two methods, their gap's variance over seeds, and on how many methods it rests.

    A few seeds say little of their spread, so all methods share what they say. An erratic method
    keeps its own.
    """
    own = {(a, b): float((means[a] - means[b]).var(ddof=1)) for a, b in product(means, repeat=2)}
    distinct = list(dict.fromkeys(family.values()))
    pooled = fmean([own[pair] for pair in combinations(distinct, 2)] or [0])
    return {
        (a, b): (variance, 2) if family[a] == family[b] else (max(pooled, variance), len(distinct))
        for (a, b), variance in own.items()
    }


def _families(scores: Scores) -> dict[str, str]:
    """For each method, the first that scores nearly as it does, seed by seed and photo by photo.

    `filter` is `vanilla` where it leaves nothing out. Counted as two, they would pass for a second
    measurement of the seeds' spread, and one that found none.
    """
    apart = {(a, b): (scores[a] - scores[b]).var(0).mean() for a, b in product(scores, repeat=2)}
    near = TWIN_SHARE * max(apart.values())
    return {method: next(m for m in scores if apart[m, method] <= near) for method in scores}


def _photo_variance(gaps: np.ndarray) -> float:
    """Of one photo's gap, without the chance that the seeds' variance already holds."""
    seeds, photos = gaps.shape
    residuals = gaps - gaps.mean(0) - gaps.mean(1, keepdims=True) + gaps.mean()
    chance = np.square(residuals).sum() / ((seeds - 1) * (photos - 1))
    return max(0.0, float(gaps.mean(0).var(ddof=1) - chance / seeds))
