"""The Python interface. Every other module is internal."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

import pandas as pd

from .curriculum.baby_step_sampler import BabyStepSampler
from .datasets.preparation import prepare_pairs
from .datasets.source import Pair, Source
from .errors import InputError
from .readers.formats import check_record
from .readers.records import Record
from .scoring import scorers
from .scoring.standalone import standalone_settings

__all__ = ["BabyStepSampler", "InputError", "score_pairs"]


def score_pairs(
    images: Iterable[str | PathLike[str]],
    captions: Iterable[str],
    *,
    method: str = "simi",
    model: str | None = None,
) -> pd.DataFrame:
    """A row for each photo path and its caption: `image`, `caption`, `score` and `difficulty`.

    Low difficulty is easy. `model` replaces the method's pretrained model.
    """
    settings = standalone_settings(method, model)
    if isinstance(images, str | PathLike) or isinstance(captions, str):
        raise InputError("images and captions must be lists, with one entry for each pair.")
    paths, texts = list(images), list(captions)
    if len(paths) != len(texts) or not paths:
        raise InputError(f"There are {len(paths)} images and {len(texts)} captions.")
    pairs = []
    for number, (path, text) in enumerate(zip(paths, texts, strict=True)):
        if not isinstance(path, str | PathLike) or not isinstance(text, str) or not text.strip():
            raise InputError(
                f"Pair {number} needs a path and a caption, not {path!r} and {text!r}."
            )
        record = check_record(Record(fspath(path), text.strip(), f"pair {number}"))
        pairs.append(Pair(record.image, record.caption, "train", record.origin))
    source = Source(pairs, Path())
    source.existing_files()
    return scorers.score_pairs(method, prepare_pairs(source), settings)
