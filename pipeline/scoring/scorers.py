"""Every scorer of this package, the `score` parameters, and the call that runs one."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import pandas as pd
from pydantic import Field, create_model

from ..core.errors import InputError
from ..core.settings import Settings
from ..pairs.table import PairTable
from .scorer import Scorer, ScorerSettings, Teacher

SCORERS: dict[str, Scorer] = {}
for _module in iter_modules(import_module(".", __package__).__path__):
    if _module.name != "scorers":
        SCORERS |= getattr(import_module(f".{_module.name}", __package__), "SCORERS", {})


class Sections(Settings):
    def of(self, scorer: str) -> ScorerSettings:
        """The section that is named after `scorer`, or an empty one."""
        return getattr(self, scorer, ScorerSettings())


_fields: dict[str, Any] = {
    name: (type(scorer.defaults), Field(default=scorer.defaults))
    for name, scorer in SCORERS.items()
    if scorer.defaults
}
ScoreSettings = create_model("ScoreSettings", __base__=Sections, **_fields)


def standalone_settings(method: str, model: str | None) -> ScorerSettings:
    """The defaults, with `model` in place of the method's own, outside a workspace."""
    offered = {
        name: s.defaults for name, s in SCORERS.items() if s.defaults and s.defaults.models()
    }
    if method not in offered:
        names = ", ".join(sorted(offered, key=lambda name: (not name.startswith("simi"), name)))
        raise InputError(f"{method!r} is none of the methods that need no study: {names}.")
    if not model:
        return offered[method]
    if (with_model := SCORERS[method].with_model) is None:
        raise InputError(
            f"{method} has several models, which only a study's parameters can change."
        )
    return with_model(model)


def score_pairs(
    name: str, table: PairTable, settings: ScorerSettings, teacher: Teacher | None = None
) -> pd.DataFrame:
    scorer = SCORERS[name]
    if scorer.teacher and teacher is None:
        raise InputError(f"The scorer {name} needs a trained model.")
    scores = scorer.score(table, settings, *([teacher] if scorer.teacher else []))
    pairs = table.pairs.reset_index(drop=True)
    return pairs[["image", "caption"]].join(scores).assign(row=pairs["row"])


def scoring_notes(name: str, table: PairTable, settings: ScorerSettings) -> list[str]:
    cut = SCORERS[name].cut
    if cut is None or not (count := int(cut(table, settings).sum())):
        return []
    return [
        f"{count} of {len(table.pairs)} captions are longer than the model of {name} reads, "
        "so their ends do not count in its score."
    ]
