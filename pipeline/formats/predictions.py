"""Match any system's captions with their references. Both may be in any format that is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..core.errors import InputError, bullet_list
from ..pairs.languages import mixture_notes
from ..pairs.replies import without_tokens
from ..pairs.sentences import WORD
from ..pairs.table import PairTable, Place
from .echoes import model_words
from .labels import SPLIT_NAMES
from .own_splits import with_folders_as_splits
from .photo_names import PHOTO_ENDING, Matches, NameIndex, match_across_files, stem_of
from .records import ANSWER, Document, Hints, Record, flag_notes, no_pair_notes, on_one_line
from .result_files import (
    names_no_photos,
    predicted_column,
    prompt_in,
    read_predictions,
    read_references,
)
from .tables import NO_CAPTION_CELL

_LANGUAGE = re.compile(r"(?i)(?:caption[ _]?)?(?:lang(?:uage)?|locale)(?:[ _]?(?:code|id))?")

Rows = dict[int, Record]  # some of a document's records, by their position in it


class Matched(NamedTuple):
    """Photos have the names that the references give them, and come in that order."""

    captions: dict[str, str]
    references: dict[str, list[str]]
    notes: list[str]
    read: list[str]  # a sentence for each file, which says what was read in it
    groups: dict[str, str]  # empty text for a photo that has none
    # The other cells of each photo's first reference, as text. Its `row` is the photo's in `table`.
    columns: Callable[[], pd.DataFrame]

    def table(self, folder: Path) -> PairTable:
        """The references, as a study's test pairs."""
        photos = enumerate(self.references.items())
        rows = [(image, text, self.groups[image], n) for n, (image, own) in photos for text in own]
        pairs = pd.DataFrame(rows, columns=["image", "caption", "group", "row"])
        return PairTable(pairs.assign(duplicate_of=None), Place(folder))


def read_matched(
    predictions: Path,
    annotations: Path,
    hints: Hints,
    only_predicted: bool,
    column: str | None = None,
    match_by: str | None = None,
) -> Matched:
    """`hints` are for the references, `column` is the predictions', and `match_by` id or name."""
    own = read_predictions(predictions, hints, column)
    known = NameIndex([stem_of(record.image) for record in own.records])
    theirs = read_references(annotations, replace(hints, is_known=known.__contains__), predictions)
    cells = own.other_cells(range(len(own.records)))
    if own.columns and not column and (column := predicted_column(own, cells, theirs)):
        own = read_predictions(predictions, hints, column)
        cells = own.other_cells(range(len(own.records)))

    (predicted, notes), (listed, passed_over) = _captions_among(own), _captions_among(theirs)
    if lacking := [f"{r.origin}.{r.flag}" for r in predicted.values() if r.flag == NO_CAPTION_CELL]:
        raise InputError(f"{len(lacking)} prediction(s) have no caption:{bullet_list(lacking)}")
    if names_no_photos(own) or names_no_photos(theirs):
        predicted, listed = _paired_by_position(own, predicted, theirs, listed)
    true = {row: record for row, record in listed.items() if record.caption and not record.flag}
    notes += [*theirs.notes, *flag_notes([*listed.values()]), *passed_over]
    if empty := sum(not record.caption for record in listed.values()):
        notes.append(f"Left out {empty} empty reference(s).")

    if _ids_tell_photos_apart([*true.values()], [*predicted.values()]):
        true = {row: r._replace(image=r.id or r.image) for row, r in true.items()}
        match_by = "id"
    row_of = _row_of_each_photo(predictions, predicted, annotations, true, match_by)
    true, training_notes = _without_training_photos(true, row_of)
    missing = [
        f"image {i}" for i in dict.fromkeys(r.image for r in true.values()) if i not in row_of
    ]
    if missing and not only_predicted:
        raise InputError(
            f"{predictions} is missing the prediction for {len(missing)} image(s) of {annotations}:"
            f"{bullet_list(missing)}\nTo score the others alone, add --only-predicted."
        )
    true = {row: record for row, record in true.items() if record.image in row_of}
    outputs = {r.image: predicted[row_of[r.image]].caption for r in true.values()}
    captions = {i: model_words(text, prompt_in(cells[row_of[i]])) for i, text in outputs.items()}
    true, language_notes = _in_the_language_of(captions, true, theirs)

    references, first = defaultdict(list), dict[str, int]()
    for row, record in true.items():
        references[record.image].append(without_tokens(record.caption))
        first.setdefault(record.image, row)
    captions = {image: captions[image] for image in references}
    read = [_what_was_read("predictions", own), _what_was_read("references", theirs)]
    if trimmed := sum(text != outputs[image] for image, text in captions.items()):
        read[0] += f" Took reasoning, special tokens or the echoed prompt out of {trimmed}."

    def columns() -> pd.DataFrame:
        found = theirs.other_cells(first.values())
        table = pd.DataFrame([found[row] for row in first.values()], dtype="str").fillna("")
        return table.rename(columns={"row": "row_"}).assign(row=range(len(first)))

    groups = dict.fromkeys(first, "") | {r.image: r.group for r in true.values() if r.group}
    notes += [*training_notes, *language_notes]
    if all(text in references[image] for image, text in captions.items()):
        notes.append("Every prediction is one of its references. The file may hold the truth.")
    return Matched(captions, dict(references), notes, read, groups, columns)


def _what_was_read(what: str, document: Document) -> str:
    columns = ", ".join(map(repr, dict.fromkeys(document.columns)))
    return f"Read the {what} from {document.files[0]}{f' ({columns})' if columns else ''}."


def _captions_among(document: Document) -> tuple[Rows, list[str]]:
    """A file with nothing but answers was given for their sake, so those count then."""
    wanted = ANSWER if all(record.no_pair for record in document.records) else ""
    others = (record.no_pair for record in document.records if record.no_pair != wanted)
    rows = {row: record for row, record in enumerate(document.records) if record.no_pair == wanted}
    return rows, no_pair_notes(others)


def _paired_by_position(
    own: Document, predicted: Rows, theirs: Document, listed: Rows
) -> tuple[Rows, Rows]:
    """Only where nothing else could be meant, or the truth beside each prediction bears it out."""
    nameless, other = (own, theirs) if names_no_photos(own) else (theirs, own)
    start = (
        f"{nameless.files[0]} names no photos, so its captions can be paired only by their order"
    )
    for rows, others in ((predicted, listed), (listed, predicted)):  # empty lines at the end
        while len(rows) > len(others) and not rows[last := next(reversed(rows))].caption:
            del rows[last]
    if len(predicted) != len(listed):
        raise InputError(
            f"{start}, but it has not as many as {other.files[0]}: there are {len(predicted)} "
            f"predictions and {len(listed)} references."
        )
    both = [*zip(predicted.values(), listed.values(), strict=True)]
    if names_no_photos(other):
        names = [_place(reference) for _, reference in both]
    elif all(on_one_line(model_words(p.image)) == on_one_line(r.caption) for p, r in both):
        names = [reference.image for _, reference in both]
    else:
        raise InputError(
            f"{start}, and nothing shows that {other.files[0]} has the same. Give each caption "
            "its photo's name, or name that column with --image-column."
        )
    predicted, listed = (
        {row: rows[row]._replace(image=name, id="") for row, name in zip(rows, names, strict=True)}
        for rows in (predicted, listed)
    )
    return predicted, listed


def _row_of_each_photo(
    predictions: Path, predicted: Rows, annotations: Path, true: Rows, match_by: str | None
) -> dict[str, int]:
    """By the ids or by the names, whichever finds more. They must not tell two stories."""
    own = [*predicted.values()]
    if not match_by and _has_file_names(own) and _has_file_names([*true.values()]):
        match_by = "name" if len({r.image for r in own}) >= len({r.id for r in own}) else "id"
    ways: dict[str, Callable[[Record], str]] = {
        "name": lambda record: record.image,
        "id": lambda record: record.id or record.image,
    }
    readings: list[tuple[list[str | None], Matches]] = []
    for key in (key for way, key in ways.items() if match_by in (None, way)):
        photo_of = {key(record): record.image for record in true.values()}
        matches = match_across_files([*map(key, own)], [*photo_of])
        readings.append(([photo_of.get(matches.found.get(key(r), "")) for r in own], matches))
    photos, matches = min(readings, key=lambda reading: reading[0].count(None))

    if unknown := [r.image for r, photo in zip(own, photos, strict=True) if photo is None]:
        lines = [f"image {name} {matches.ambiguous.get(name, '')}".strip() for name in unknown]
        raise InputError(
            f"{annotations} has no reference for {len(unknown)} image(s) of {predictions}:"
            f"{bullet_list(lines)}"
        )
    if None not in (by_id := readings[-1][0]) and by_id != photos:
        record, one, other = next(t for t in zip(own, by_id, photos, strict=True) if t[1] != t[2])
        raise InputError(
            f"{record.origin}: {record.image} is the id of {one} in {annotations}, but also the "
            f"name of {other}. Say which is meant, with --match-by id or --match-by name."
        )
    row_of: dict[str, int] = {}
    if repeats := [
        f"image {photo} ({_place(predicted[row_of[photo]])} and {_place(predicted[row])})"
        for row, photo in zip(predicted, photos, strict=True)
        if photo is not None and row_of.setdefault(photo, row) != row
    ]:
        raise InputError(
            f"{predictions} has {len(repeats)} duplicate prediction(s):{bullet_list(repeats)}"
        )
    return row_of


def _ids_tell_photos_apart(true: Sequence[Record], predicted: Sequence[Record]) -> bool:
    """Better than names: photos share a name, or one prediction is for several views."""
    names, ids = {r.image for r in true}, {r.id or r.image for r in true}
    return len(names) < len(ids) or (len(names) > len(ids) and not _has_file_names(predicted))


def _has_file_names(records: Sequence[Record]) -> bool:
    return any(r.id not in ("", r.image) or re.search(f"{PHOTO_ENDING}$", r.image) for r in records)


def _without_training_photos(true: Rows, predicted: Mapping[str, int]) -> tuple[Rows, list[str]]:
    """Unless nothing else was predicted, which is no oversight."""
    placed = with_folders_as_splits([*true.values()])[0]
    training = {r.image for r in placed if SPLIT_NAMES.get(r.split.casefold()) == "train"}
    if predicted.keys() <= training:
        is_said = (
            "The references mark all these photos for training, so the scores may be too high."
        )
        return {row: r for row, r in true.items() if r.image in training}, [is_said]
    count = len(training & predicted.keys())
    note = f"Left out {count} predicted photo(s) that the references mark for training."
    return {row: r for row, r in true.items() if r.image not in training}, [note] if count else []


def _in_the_language_of(
    captions: Mapping[str, str], true: Rows, document: Document
) -> tuple[Rows, list[str]]:
    """Where a column gives several, the one that has most of the predictions' words."""
    sample = document.other_cells([row := next(iter(true))])[row]
    if not (column := next(filter(_LANGUAGE.fullmatch, sample), None)):
        return true, mixture_notes([record.caption for record in true.values()])
    # As in en-US and en_GB.
    language = {
        row: re.split("[-_]", cells.get(column, "").strip().lower())[0]
        for row, cells in document.other_cells(true).items()
    }
    words: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row, record in true.items():
        words[record.image, language[row]].update(WORD.findall(record.caption.lower()))
    if len({image for image, _ in words}) == len(words):  # each photo has one language
        return true, []
    shared = Counter[str]()
    for (image, name), own in words.items():
        shared[name] += len(own.intersection(WORD.findall(captions[image].lower())))
    best = max(shared, key=shared.__getitem__)
    # A photo without a reference in it keeps the others, and so stays among those that are scored.
    kept = {n: r for n, r in true.items() if language[n] == best or (r.image, best) not in words}
    return kept, [
        f"Left out {len(true) - len(kept)} reference(s) whose {column!r} is not {best!r}, the "
        "language of the predictions."
    ]


def _place(record: Record) -> str:
    return record.origin.rpartition(", ")[2]
