"""Match any system's captions with their references. Both may be in any format that is read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, bullet_list
from ..pairs.shard_files import is_tar
from .photo_names import NameIndex, stem_of
from .reading import read_document
from .records import ANSWER, Hints, Record, flag_notes, no_pair_notes
from .shards import find_shards, own_folder, read_shards
from .tables import NO_CAPTION_CELL


class Matched(NamedTuple):
    captions: dict[str, str]
    references: dict[str, list[str]]
    notes: list[str]


def read_matched(
    predictions: Path, annotations: Path, hints: Hints, only_predicted: bool
) -> Matched:
    predicted, notes = _captions_among(read_document(predictions, Hints()).records)
    if lacking := [f"{r.origin}.{r.flag}" for r in predicted if r.flag == NO_CAPTION_CELL]:
        raise InputError(f"{len(lacking)} prediction(s) have no caption:{bullet_list(lacking)}")
    known = NameIndex([stem_of(record.image) for record in predicted])
    hints = replace(hints, is_known=known.__contains__)
    # A single table is matched by the names that it gives, even if it holds pictures too.
    is_table = annotations.is_file() and not is_tar(annotations)
    shards = [] if is_table else find_shards(annotations, own_folder(annotations), hints)
    document = (
        read_shards(annotations, shards, hints) if shards else read_document(annotations, hints)
    )
    listed, passed_over = _captions_among(document.records)
    true = [record for record in listed if record.caption and not record.flag]
    notes += [*document.notes, *flag_notes(listed), *passed_over]
    if empty := sum(not record.caption for record in listed):
        notes.append(f"Left out {empty} empty reference(s).")

    own_names, true_names = _common_names(predicted, true)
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


def _captions_among(records: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """A file with nothing but answers was given for their sake, so those count then."""
    wanted = ANSWER if all(record.no_pair for record in records) else ""
    others = (record.no_pair for record in records if record.no_pair != wanted)
    return [record for record in records if record.no_pair == wanted], no_pair_notes(others)


def _common_names(predicted: Sequence[Record], true: Sequence[Record]) -> tuple[list[str], ...]:
    """Each record's photo, by the ids or the names on which the two files agree most."""
    best: tuple[int, list[str], list[str]] = (-1, [], [])
    for own_names, true_names in product(_namings(predicted), _namings(true)):
        found = NameIndex([*dict.fromkeys(true_names)]).match(own_names).found
        if len(found) > best[0]:
            best = len(found), [found.get(name, name) for name in own_names], true_names
        if found.keys() >= set(own_names):
            break
    return best[1:]


def _namings(records: Sequence[Record]) -> list[list[str]]:
    """Those that keep the file's photos apart, the most literal first."""
    ids, names = [r.id or r.image for r in records], [r.image for r in records]
    return [own for own in (ids, names, [*map(stem_of, names)]) if len({*own}) >= len({*ids})]


def _place(record: Record) -> str:
    return record.origin.rpartition(", ")[2]
