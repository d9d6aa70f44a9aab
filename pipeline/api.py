"""The Python interface. Every other module is internal."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

import pandas as pd

from .core.errors import InputError
from .core.progress import tell
from .curriculum.torch_sampler import BabyStepSampler
from .formats.records import Record, check_record
from .pairs.source import Pair, Source, prepare_pairs
from .pairs.table import Place
from .scoring import scorers

__all__ = ["BabyStepSampler", "InputError", "score_pairs"]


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
    source = _source(images, captions)
    source.existing_photos()
    table = prepare_pairs(source)
    scores = scorers.score_pairs(method, table, settings)
    for note in scorers.scoring_notes(method, table, settings):
        tell(note)
    return scores


def _source(images: Iterable[str | PathLike[str]], captions: Iterable[str]) -> Source:
    if isinstance(images, str | PathLike) or isinstance(captions, str):
        raise InputError("images and captions must be lists, with one entry for each pair.")
    paths, texts = list(images), list(captions)
    if len(paths) != len(texts) or not paths:
        raise InputError(f"There are {len(paths)} images and {len(texts)} captions.")
    pairs = []
    for row, (path, text) in enumerate(zip(paths, texts, strict=True)):
        if not isinstance(path, str | PathLike) or not isinstance(text, str) or not text.strip():
            raise InputError(f"Pair {row} needs a path and a caption, not {path!r} and {text!r}.")
        check_record(record := Record(fspath(path), text.strip(), f"pair {row}"))
        pairs.append(Pair(record.image, record.caption, "train", record.origin, row))
    return Source(pairs, Place(Path()))
