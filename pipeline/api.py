"""The Python interface. Every other module is internal."""

import os
import warnings
from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

with warnings.catch_warnings():  # some libraries add filters as they are imported
    import pandas as pd

    from .core.errors import InputError
    from .core.guest import as_guest
    from .core.plugins import metric, pacing, scorer
    from .core.progress import tell
    from .curation.cleaning import find_in_pairs, why_absent
    from .curation.findings import Models
    from .formats.records import Record, check_record
    from .pairs.source import Pair, Source, prepare_pairs
    from .pairs.table import Place
    from .scoring import scorers

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .curriculum.torch_sampler import BabyStepSampler

__all__ = [
    "BabyStepSampler",
    "InputError",
    "clean_pairs",
    "metric",
    "pacing",
    "score_pairs",
    "scorer",
    "use_curriculum",
]


def __getattr__(name: str) -> Any:
    """The sampler is imported on demand, so that a plug-in does not wait for torch."""
    if name != "BabyStepSampler":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .curriculum.torch_sampler import BabyStepSampler

    return BabyStepSampler


def use_curriculum(
    trainer: Any, difficulty: "ArrayLike", *, buckets: int = 3, patience: int = 2
) -> None:
    """Makes a transformers or TRL trainer follow Baby Step. Call it before `trainer.train()`.

    `difficulty` has a number for each row of its `train_dataset`, and low is easy.
    """
    from .curriculum.trainer_callback import attach

    attach(trainer, difficulty, buckets, patience)


@as_guest()
def score_pairs(
    images: Iterable[str | PathLike[str]],
    captions: Iterable[str],
    *,
    method: str = "simi",
    model: str | None = None,
) -> pd.DataFrame:
    """A row for each photo path and its caption: `image`, `caption`, `score`, `difficulty`, `row`.

    Low difficulty is easy. `model` replaces the method's pretrained model.
    """
    settings = scorers.standalone_settings(method, model)
    pairs = _pairs(images, captions)
    if lacking := [pair.row for pair in pairs if not (pair.image and pair.caption)]:
        raise InputError(f"Pair {lacking[0]} needs a path and a caption, and one is empty.")
    source = Source(pairs, Place(Path()))
    source.existing_photos()
    table = prepare_pairs(source)
    scores = scorers.score_pairs(method, table, settings)
    for note in scorers.scoring_notes(method, table, settings):
        tell(note)
    return scores


@as_guest()
def clean_pairs(
    images: Iterable[str | PathLike[str] | None],
    captions: Iterable[str | None],
    *,
    thorough: bool = False,
    fast: bool = False,
    model: str | None = None,
    vlm: str | None = None,
) -> pd.DataFrame:
    """The findings of `simicl clean`: a row for each photo path and its caption, in their order.

    A missing or broken photo, or an empty caption, is a finding too.
    """
    if vlm and not thorough:
        raise InputError("vlm needs thorough=True.")
    pairs = _pairs(images, captions)
    missing = {
        pair.row: why_absent(Path(), pair.image)
        for pair in pairs
        if not os.path.isfile(pair.image)  # noqa: PTH113 (never raises)
    }
    models = Models.named(model, thorough, vlm, fast)
    found, notes = find_in_pairs(pairs, Path(), models, missing)
    for note in notes:
        tell(note)
    return found


def _pairs(images: Iterable[Any], captions: Iterable[Any]) -> list[Pair]:
    """None and NaN count as empty."""
    if isinstance(images, str | PathLike) or isinstance(captions, str):
        raise InputError("images and captions must be lists, with one entry for each pair.")
    paths, texts = (["" if pd.isna(v) is True else v for v in own] for own in (images, captions))
    if len(paths) != len(texts) or not paths:
        raise InputError(f"There are {len(paths)} images and {len(texts)} captions.")
    pairs = []
    for row, (path, text) in enumerate(zip(paths, texts, strict=True)):
        if not isinstance(path, str | PathLike) or not isinstance(text, str):
            raise InputError(f"Pair {row} needs a path and a caption, not {path!r} and {text!r}.")
        check_record(record := Record(fspath(path), text.strip(), f"pair {row}"))
        pairs.append(Pair(record.image, record.caption, "", record.origin, row))
    return pairs
