"""What a scorer is. Each module of this package lists its own in a dictionary named SCORERS."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.settings import Settings
from ..pairs.table import PairTable


class ScorerSettings(Settings):
    """The section of `score` that is named after the scorer."""

    def models(self) -> list[str]:
        """The pretrained models that it names, each of which may be a local file or folder."""
        return []

    def fallbacks(self) -> list[str]:
        """Models that it loads only at need, so that their names may be out of reach."""
        return []


@dataclass(frozen=True)
class Teacher:
    """The folders of a model that was trained on the pairs, and of the features that it reads."""

    model: Path
    features: Path


@dataclass(frozen=True)
class Scorer:
    # Of the pairs and the settings, and of a Teacher if it has a `teacher`. It returns a row for
    # each pair, with `score` (its own measure) and `difficulty` (low is easy).
    score: Callable[..., pd.DataFrame]
    defaults: ScorerSettings | None = None  # None if it has no parameters
    teacher: Literal["vanilla", "retrieval"] | None = None  # the study's model that it reads
    # The settings with which `simicl score --model` runs another model.
    with_model: Callable[[str], ScorerSettings] | None = None
    # For each pair, whether its caption is longer than the model reads.
    cut: Callable[[PairTable, Any], np.ndarray] | None = None
