"""What a method does with its scores: order the pairs, leave some out, or label them."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from ..core.errors import InputError
from ..core.settings import Settings, one_of
from .buckets import LEFT_OUT, check_bucket_count, easy_first
from .pacing import PACING_RULES
from .plan import Curriculum

FEWEST_KEPT = 0.05


class CurriculumSettings(Settings):
    L: int = Field(ge=1)
    pacing: Annotated[str, AfterValidator(one_of("pacing rule", PACING_RULES))] = "baby-step"
    steps: int = Field(default=3000, ge=1)
    levels: int = Field(default=3, ge=2)


def _ordered(scores: pd.DataFrame, order: np.ndarray, settings: CurriculumSettings) -> Curriculum:
    rule = PACING_RULES[settings.pacing]
    pairs = scores.assign(bucket=rule.buckets(order, settings.L))
    return Curriculum(pairs, settings.pacing, settings.steps if rule.by_the_clock else None)


def easy_to_hard(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    return _ordered(scores, scores["difficulty"].to_numpy(), settings)


def hard_to_easy(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    return _ordered(scores, -scores["difficulty"].to_numpy(), settings)


def all_at_once(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    """Baby Step over one bucket is plain training, under the others' stopping rule."""
    return Curriculum(scores.assign(bucket=1))


def without_wrong_pairs(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    wrong = scores["action"].isin(["drop", "move"]).to_numpy()
    if wrong.mean() > 1 - FEWEST_KEPT:
        raise InputError(
            f"{wrong.sum()} of {len(wrong)} pairs would be left out, most of them since "
            f"{scores['reason'][wrong].mode()[0]}. `simicl clean --review` shows them."
        )
    return Curriculum(scores.assign(bucket=np.where(wrong, LEFT_OUT, 1)))


def with_captions_moved(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    """As the filter, but a caption moves to a photo that it fits better than most kept pairs do."""
    pairs = without_wrong_pairs(scores, settings).pairs
    kept = pairs["bucket"] != LEFT_OUT
    fits_better = pairs["best_score"] >= pairs["score"][kept].median()
    moves = ~kept & (fits_better | (pairs["action"] == "move"))
    bucket = np.where(kept | moves, 1, LEFT_OUT)
    return Curriculum(pairs.assign(bucket=bucket, moved_to=pairs["best_image"].where(moves)))


def with_levels(scores: pd.DataFrame, settings: CurriculumSettings) -> Curriculum:
    check_bucket_count(settings.levels, len(scores), "curriculum.levels")
    levels = easy_first(scores["difficulty"].to_numpy(), settings.levels)
    return Curriculum(scores.assign(bucket=1, level=levels))


STRATEGIES: dict[str, Callable[[pd.DataFrame, CurriculumSettings], Curriculum]] = {
    "easy-first": easy_to_hard,
    "hard-first": hard_to_easy,
    "ignore": all_at_once,
    "filter": without_wrong_pairs,
    "repair": with_captions_moved,
    "condition": with_levels,
}
