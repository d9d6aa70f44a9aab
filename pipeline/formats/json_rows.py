"""Rows in JSON: a list, a line each, a list under a key, or an entry for each photo."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .cells import Row
from .chat import TURNS_NAMES
from .json_file import JsonFile, load_json, parse_line, revised_line
from .labels import split_named
from .records import Document, Hints, read_lines, save, with_endings
from .tables import Chosen, Columns, caption_columns, image_columns, table_document

KEY_COLUMN = "file_name"  # stands for the key of an entry, and wins among the photo columns
BESIDE = "photo beside the file"
LIST = "record "  # stands for the key of a list that is the whole file

Lists = dict[str, list[Any]]


def read_json_lines(path: Path, hints: Hints) -> Document:
    mark, lines = read_lines(path)
    origins = [f"{path}, line {number}" for number in range(1, len(lines) + 1)]

    def row_at(at: int) -> Any:
        """None is kept, since a chat's objects take many times the memory of its line."""
        return parse_line(lines[at], origins[at], hints) if lines[at].strip() else {}

    def write(output: Path, chosen: Chosen) -> None:
        texts = (revised_line(lines[n], row_at(n), own) if own else lines[n] for n, own in chosen)
        save(output, chain([mark], with_endings(texts, lines[0])))

    return _document(path, origins, row_at, hints, write)


def read_json_rows(file: JsonFile, hints: Hints) -> Document:
    content, path = file.content, file.path
    if isinstance(content, list) and content and all(map(_is_bare_pair, content)):
        rows = [dict(zip(("image", "caption"), pair, strict=True)) for pair in content]
        return _read_lists(
            file, {LIST: rows}, Hints(), lambda own: [[*row.values()] for row in own[LIST]]
        )
    if isinstance(content, list):
        return _read_lists(file, {LIST: content}, hints, lambda own: own[LIST])
    if not isinstance(content, dict):
        raise InputError(f"{path} is neither a list of pairs, nor an object that holds them.")
    if _is_row(content, hints) and caption_columns(list(content), hints):
        return read_json_lines(path, hints)  # which has one line
    keys = [k for k, v in content.items() if isinstance(v, list) and v and _is_row(v[0], hints)]
    keys = ["annotations"] if "annotations" in keys else keys
    if keys[1:] and not all(map(split_named, keys)):
        raise InputError(
            f"{path} has several lists of pairs ({', '.join(keys[:9])}). Save one alone."
        )
    if keys:
        return _read_lists(file, {k: content[k] for k in keys}, hints, lambda own: content | own)
    photos = content.get("images")
    if isinstance(photos, dict) and photos and not caption_columns([*map(str, photos)], hints):
        return _read_entries(file, photos, hints, lambda own: content | {"images": own})
    return _read_entries(file, content, hints, lambda own: own)


def _is_bare_pair(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and isinstance(value[0], str | int)


def _is_row(value: Any, hints: Hints) -> bool:
    """An object with a photo's name, or with a chat."""
    if not isinstance(value, dict):
        return False
    if any(isinstance(value.get(name), list) for name in TURNS_NAMES):
        return True
    photos = [value[name] for name in image_columns(list(value), hints)[:1]]
    photos = (photos[0][:1] or [""]) if photos and isinstance(photos[0], list) else photos
    return bool(photos) and not isinstance(photos[0], list | dict)


def _read_lists(
    file: JsonFile, lists: Lists, hints: Hints, whole: Callable[[Lists], Any]
) -> Document:
    """Where there are several, each is a split."""
    keys = [key for key, own in lists.items() for _ in own]
    rows = [row for own in lists.values() for row in own]

    def write(output: Path, chosen: Chosen) -> None:
        kept: Lists = {key: [] for key in lists}
        for number, changes in chosen:
            kept[keys[number]].append(rows[number] | changes)
        file.write_like(output, whole(kept))

    origins = [f"{file.path}, {key}[{n}]" for key, own in lists.items() for n in range(len(own))]
    document = _document(file.path, origins, rows.__getitem__, hints, write)
    if len(lists) == 1:
        return document
    splits = {origin: split_named(key) or "" for origin, key in zip(origins, keys, strict=True)}
    return replace(document, records=[r._replace(split=splits[r.origin]) for r in document.records])


def _read_entries(
    file: JsonFile, entries: dict[str, Any], hints: Hints, whole: Callable[[dict[str, Any]], Any]
) -> Document:
    """Each key is a photo, whose value is a caption, a list of them, or an object that has one."""
    caption = hints.caption_column or "caption"
    rows = [
        {hints.image_column or KEY_COLUMN: str(key)} | (v if isinstance(v, dict) else {caption: v})
        for key, v in entries.items()
    ]

    def write(output: Path, chosen: Chosen) -> None:
        kept, items = {}, list(entries.items())
        for number, own in _in_one_row(chosen):
            key, value = items[number]
            kept[key] = {**value, **own} if isinstance(value, dict) else own.get(caption, value)
        file.write_like(output, whole(kept))

    origins = [f"{file.path}, key {key!r}" for key in entries]
    return replace(_document(file.path, origins, rows.__getitem__, hints, write), arrange=None)


def read_json_beside(path: Path, photo: str, hints: Hints) -> Document:
    """One photo's object."""
    file = load_json(path, hints)
    if not isinstance(file.content, dict):
        raise InputError(f"{path} is not an object with a caption.")

    def write(output: Path, chosen: Chosen) -> None:
        file.write_like(output, file.content | dict(_in_one_row(chosen))[0])

    row, named = file.content | {BESIDE: photo}, replace(hints, image_column=BESIDE)
    document = _document(path, [str(path)], lambda _: row, named, write)
    return replace(document, columns=document.columns[1:], arrange=None)


def _in_one_row(chosen: Chosen) -> Chosen:
    """Where a row cannot repeat, its cell becomes a list."""
    for number, repeats in groupby(chosen, lambda both: both[0]):
        changes = [own for _, own in repeats]
        if changes[1:]:
            name = next(name for name, cell in changes[-1].items() if cell)
            changes[0] = {**changes[0], name: [own[name] for own in changes if own.get(name)]}
        yield number, changes[0]


def _document(
    path: Path,
    origins: Sequence[str],
    row_at: Callable[[int], Row],
    hints: Hints,
    write: Callable[[Path, Chosen], None],
) -> Document:
    names: dict[Any, None] = {}
    for number, origin in enumerate(origins):
        if not isinstance(row := row_at(number), dict):
            raise InputError(f"{origin} is not an object with a photo and a caption.")
        names |= dict.fromkeys(map(str, row))
    if not names:
        raise InputError(f"{path} holds no captions.")
    columns = Columns(path, list(names), hints)

    @cache
    def columns_with(keys: tuple[str, ...]) -> Columns:
        """Files that were joined may have different names for the photo and the caption."""
        if not set(keys).issuperset(columns.names):
            with suppress(InputError):
                own = Columns(path, [str(key) for key in keys if key != "question_id"], hints)
                return columns if own.captions == ["prompt"] else own  # whose answer is lacking
        return columns

    document = table_document(path, origins, row_at, lambda row: columns_with((*row,)), write)
    return replace(document, columns=columns.names)
