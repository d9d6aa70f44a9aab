"""Match any system's captions with their references. Both may be in any format that is read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..core.errors import InputError, bullet_list
from ..pairs.shard_files import is_tar
from .photo_names import PHOTO_ENDING, plain_number
from .reading import read_document
from .records import Hints, Record, flag_notes
from .shards import find_shards, own_folder, read_shards
from .tables import NO_CAPTION_CELL


class Matched(NamedTuple):
    captions: dict[str, str]
    references: dict[str, list[str]]
    notes: list[str]


def _number(name: str) -> str:
    return plain_number(name) or name


def _stem(record: Record) -> str:
    return re.sub(f"{PHOTO_ENDING}$", "", PurePosixPath(record.image.replace("\\", "/")).name)


# The ways in which two files may name the same photo, the most literal first.
NAMINGS: list[Callable[[Record], str]] = [
    lambda record: record.id or record.image,
    lambda record: record.image,
    lambda record: _number(record.id or record.image),
    lambda record: _number(_stem(record)),
]


def read_matched(
    predictions: Path, annotations: Path, hints: Hints, only_predicted: bool
) -> Matched:
    predicted = read_document(predictions, Hints()).records
    if lacking := [f"{r.origin}.{r.flag}" for r in predicted if r.flag == NO_CAPTION_CELL]:
        raise InputError(f"{len(lacking)} prediction(s) have no caption:{bullet_list(lacking)}")
    known = {_number(_stem(record)) for record in predicted}
    hints = replace(hints, is_known=lambda name: _number(name) in known)
    # A single table is matched by the names that it gives, even if it holds pictures too.
    is_table = annotations.is_file() and not is_tar(annotations)
    shards = [] if is_table else find_shards(annotations, own_folder(annotations), hints)
    document = (
        read_shards(annotations, shards, hints) if shards else read_document(annotations, hints)
    )
    true = [record for record in document.records if record.caption and not record.flag]
    notes = [*document.notes, *flag_notes(document.records)]
    if empty := sum(not record.caption for record in document.records):
        notes.append(f"Left out {empty} empty reference(s).")

    own_names, true_names = max(
        product(_namings(predicted), _namings(true)), key=lambda both: len({*both[0]} & {*both[1]})
    )
    references: dict[str, list[str]] = {}
    for name, record in zip(true_names, true, strict=True):
        references.setdefault(name, []).append(record.caption)
    first: dict[str, Record] = {}
    if repeats := [
        f"image {name} ({_place(first[name])} and {_place(record)})"
        for name, record in zip(own_names, predicted, strict=True)
        if first.setdefault(name, record) is not record
    ]:
        raise InputError(
            f"{predictions} has {len(repeats)} duplicate prediction(s):{bullet_list(repeats)}"
        )
    if unknown := [f"image {image}" for image in first if image not in references]:
        raise InputError(
            f"{annotations} has no reference for {len(unknown)} image(s) of {predictions}:"
            f"{bullet_list(unknown)}"
        )
    missing = [f"image {image}" for image in references if image not in first]
    if missing and not only_predicted:
        raise InputError(
            f"{predictions} is missing the prediction for {len(missing)} image(s) of {annotations}:"
            f"{bullet_list(missing)}\nTo score the others alone, add --only-predicted."
        )
    captions = {name: record.caption for name, record in first.items()}
    return Matched(captions, {k: texts for k, texts in references.items() if k in captions}, notes)


def _namings(records: Sequence[Record]) -> list[list[str]]:
    """Those that keep the file's photos apart."""
    namings = [list(map(naming, records)) for naming in NAMINGS]
    return [names for names in namings if len({*names}) >= len({*namings[0]})]


def _place(record: Record) -> str:
    return record.origin.rpartition(", ")[2]
