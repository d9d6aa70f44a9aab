"""Read a file of predictions, or of their references. One file often has the prompt, the truth and
the prediction side by side, and may have no photo's name at all."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.errors import InputError
from ..pairs.sentences import WORD
from ..pairs.shard_files import is_tar
from .cells import items_of, plain, text_of
from .chat import ANSWER_NAMES, QUESTION_NAMES, TURNS_NAMES
from .json_file import load_json
from .photo_names import PHOTO_ENDING, plain_number, stem_of
from .questions import asks_for_a_description
from .reading import read_document
from .records import Document, Hints, Record, content_of, kind_of, read_lines
from .shards import find_shards, own_folder, read_shards
from .tables import caption_columns, image_columns

LONGEST_OUTPUT = 1_000_000  # characters

# Whole names of columns, in lower case and without punctuation.
_TEXT = "(?:caption|text|report|description|sentence|answer|response|output)s?"
_MADE = "pred(?:ict(?:ion|ed)?)?s?|gen(?:erated|erations?)?|hyp(?:o|othes[ie]s)?s?|candidates?"
_TRUE = "(?:label|ref|reference|gt|groundtruth|truth|true|target|gold)s?"
_PREDICTION = re.compile(rf"(?:model)?(?:{_MADE})(?:{_TEXT})?|{_TEXT}(?:{_MADE})|model{_TEXT}")
_TRUTH = re.compile(rf"{_TRUE}(?:{_TEXT})?|{_TEXT}{_TRUE}")
_PROMPT = re.compile(rf"\w*prompt|{'|'.join(QUESTION_NAMES)}")
_EITHER = re.compile(rf"(?!context)\w*{_TEXT}\d*|results?|reply|{'|'.join(ANSWER_NAMES)}")
_PHOTO = re.compile("img(?:id|name|file)|photoid|cocoid|id|key")

_ID = re.compile(r"\d+|[\w-]*\d\d[\w-]*")  # which tells a first row from a header
_BEGINS_WITH_A_PHOTO = re.compile(rf"\S+ *[,;|](?! )|\d+\W|.*(?:\t|{PHOTO_ENDING}\b|#\d)")


def read_references(path: Path, hints: Hints, predictions: Path) -> Document:
    # A single table is matched by the names that it gives, even if it holds pictures too.
    is_table = path.is_file() and not is_tar(path)
    if not is_table and (shards := find_shards(path, own_folder(path), hints)):
        return read_shards(path, shards, hints)
    holds_both = path.resolve() == predictions.resolve()
    return _read(path, replace(hints, choose=partial(_reference_hints, holds_both)))


def read_predictions(path: Path, hints: Hints, column: str | None) -> Document:
    """By the columns' names alone. `hints` are the references', and hold where they fit."""
    choose = partial(_prediction_hints, hints)
    return _read(path, Hints(caption_column=column, choose=choose, longest=LONGEST_OUTPUT))


def names_no_photos(document: Document) -> bool:
    """Each record's `image` is then the truth that the file has beside it, or empty."""
    return not any(r.image for r in document.records) or bool(
        _fitting(_TRUTH, document.columns[:-1])
    )


def prompt_in(cells: Mapping[str, str]) -> str:
    return next((cells[name] for name in _fitting(_PROMPT, cells) if name != "system"), "")


def predicted_column(
    own: Document, cells: Mapping[int, Mapping[str, str]], references: Document
) -> str | None:
    """The one column to read in all rows, or None if `own` is right as it is.

    Where the names leave doubt, the text decides.
    """
    read = own.columns[-1]
    columns = defaultdict(dict, {read: dict(enumerate(record.caption for record in own.records))})
    for row, others in cells.items():
        for name, text in others.items():
            columns[name][row] = text.strip()
    prose = [name for name, texts in columns.items() if name == read or _is_prose(texts.values())]
    free = [name for name in prose if not _fitting(_TRUTH, [name]) + _fitting(_PROMPT, [name])]
    found = _fitting(_PREDICTION, columns)
    found += [name for name in free if name not in found and _has_a_word_of_prediction(name)]
    if not found:
        usual = [name for name in free if name == read or _fitting(_EITHER, [name])]
        found = [name for name in usual if not _are_requests(columns[name].values())]
        if prose[1:]:
            found = [name for name in found if not _is_the_truth(columns[name], own, references)]
        # References may be scored against themselves, and some tools call their captions prompts.
        is_alone = set(free) <= {read} and not _are_requests(columns[read].values())
        if found == [read] or (not found and is_alone):
            return None
    if len(found) != 1:
        cause = (
            f"several columns that may hold the predictions ({', '.join(found[:9])})"
            if found
            else f"the prompt or the truth in {read!r}, and no column that is named as predictions"
        )
        raise InputError(
            f"{own.files[0]} has {cause}. Its columns: {', '.join([*columns][:50])}. "
            "Name one with --prediction-column."
        )
    return found[0]


def _read(path: Path, hints: Hints) -> Document:
    if bare := _bare_captions(path) if path.is_file() else {}:
        records = [Record("", text, f"{path}, {place}") for place, text in bare.items()]
        return Document(records, [path], write=lambda output, queue: None)
    is_known = hints.is_known
    return read_document(
        path, replace(hints, is_known=lambda name: is_known(name) or bool(_ID.fullmatch(name)))
    )


def _bare_captions(path: Path) -> dict[str, str]:
    """By their places, in a file that has nothing else: one on each line, or a list in JSON."""
    if kind_of(path) == ".json" and re.match(rb'(?:\xef\xbb\xbf)?\s*\[\s*"', content_of(path)):
        items = enumerate(load_json(path).content)
        return {f"item {n}": text_of(item, f"{path}, item {n}") for n, item in items}
    lines = [line.strip() for line in read_lines(path)[1]] if kind_of(path) == ".txt" else []
    named = sum(_BEGINS_WITH_A_PHOTO.match(line) is not None for line in lines)
    is_bare = 2 * named < sum(map(bool, lines))
    return {f"line {n}": line for n, line in enumerate(lines, start=1)} if is_bare else {}


def _prediction_hints(theirs: Hints, hints: Hints, names: Sequence[str]) -> Hints:
    given = Hints(theirs.image_column, theirs.caption_column)
    images = image_columns(names, given) if given.image_column else []
    others = [name for name in names if plain(name) not in TURNS_NAMES]  # an answer beside its chat
    usual = [*caption_columns(others, given), *caption_columns(others, Hints())]
    captions = (
        _fitting(_PREDICTION, names)
        or [name for name in usual if not _fitting(_PROMPT, [name]) + _fitting(_TRUTH, [name])]
        or [name for name in names if name not in others]
        or [name for name in _fitting(_EITHER, names) if not _fitting(_TRUTH, [name])]
        or [name for name in names if _has_a_word_of_prediction(name)]
    )
    return _with_columns(hints, names, images, captions)


def _reference_hints(holds_both: bool, hints: Hints, names: Sequence[str]) -> Hints:
    usual = caption_columns(names, Hints())
    is_beside_predictions = holds_both or _fitting(_PREDICTION, names)
    truths = _fitting(_TRUTH, names) if is_beside_predictions or not usual else []
    if usual and not _fitting(_PROMPT, usual) and plain(usual[0]).startswith("caption"):
        truths = [name for name in truths if not plain(name).startswith("label")]  # a class
    return _with_columns(hints, names, [], truths)


def _with_columns(
    hints: Hints, names: Sequence[str], images: Sequence[str], captions: Sequence[str]
) -> Hints:
    """Where nothing is found, the readers' own rules hold."""
    if not (images or image_columns(names, Hints())):
        ids = sorted(_fitting(_PHOTO, names), key=len, reverse=True)  # img_id before id
        is_a_chat = any(plain(name) in TURNS_NAMES for name in names)
        images = [] if is_a_chat else ids or _fitting(_TRUTH, names)
    return replace(
        hints,
        image_column=hints.image_column or next(iter(images), None),
        caption_column=hints.caption_column or next(iter(captions), None),
    )


def _fitting(pattern: re.Pattern[str], names: Collection[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(plain(name))]


def _has_a_word_of_prediction(name: str) -> bool:
    """Such as blip_prediction, but also generated_at."""
    return any(re.fullmatch(_MADE, word.lower()) for word in re.findall("[A-Z]?[a-z]+", name))


def _is_prose(texts: Collection[str]) -> bool:
    def is_a_phrase(text: str) -> bool:
        words = [word for word in WORD.findall(text[:200]) if word.isalpha()]
        return len(words) > 1 and text[0] != "{" and (" " in text or not text.isascii())

    return 2 * sum(map(is_a_phrase, texts)) > len(texts)


def _are_requests(texts: Collection[str]) -> bool:
    return all(text.endswith("?") or asks_for_a_description(text) for text in set(texts))


def _is_the_truth(texts: Mapping[int, str], own: Document, references: Document) -> bool:
    """Each of these rows has a reference of its own photo, whatever its case and punctuation."""

    def keys(record: Record, text: str) -> set[tuple[str, str]]:
        names = filter(None, (record.id, stem_of(record.image)))
        return {(plain_number(name) or name, plain(text)) for name in names}

    true = {key for record in references.records for key in keys(record, record.caption)}
    firsts = ((row, str((items_of(text) or [text])[0])) for row, text in texts.items())
    return all(keys(own.records[row], text) & true for row, text in firsts)
