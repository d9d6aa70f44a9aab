"""Flickr's .token files (PHOTO#NUMBER, a tab, the caption), and Flickr8k's official folder."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from ..core.errors import InputError, bullet_list
from ..core.params import existing_root
from ..pairs.source import Pair, Source
from ..pairs.splits import check_split_size
from .dataset import FileLayout, children, refuse_empty_captions
from .delimited import quoted, unquoted
from .photo_names import PHOTO_ENDING, NameIndex
from .records import (
    Document,
    Hints,
    Record,
    RevisionQueue,
    in_place_of,
    on_one_line,
    read_lines,
    save,
)

CAPTION_FILE = "Flickr8k.token.txt"
SPLIT_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
# The official archives' folders, their misspelling included, and the usual renamings.
TEXT_FOLDERS = ["Flickr8k_text"]
PHOTO_FOLDERS = ["images", "Flicker8k_Dataset", "Flickr8k_Dataset"]
SEPARATORS = ",;|"

_NAMES_A_PHOTO = re.compile(rf"{PHOTO_ENDING}\b|#\d")
_LINE = re.compile(rf'"?([^#]+)#(\d+)"?(?: *([\t{SEPARATORS}])|\s|$)(.*)')
_FIRST_CELL = re.compile(rf'"?[^\t{SEPARATORS}#]+\.\w+#\d+(?:["\s{SEPARATORS}]|$)')


def _rows(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number, without empty rows or a title at the top."""
    numbered = enumerate(lines, start=1)
    for number, row in dropwhile(lambda line: not _NAMES_A_PHOTO.search(line[1]), numbered):
        if row.strip().strip(SEPARATORS + '"\t '):
            yield number, row.strip()


def is_token_file(lines: list[str]) -> bool:
    return bool(_FIRST_CELL.match(next(_rows(lines), (0, ""))[1]))


def read_token(path: Path, hints: Hints) -> Document:
    (mark, lines), records, matches, problems = read_lines(path), [], {}, []
    for number, row in _rows(lines):
        origin = f"{path}, line {number}"
        if (match := _LINE.fullmatch(row)) is None:
            problems.append(f"{origin}: expected PHOTO#NUMBER, a tab and a caption: {row[:60]!r}")
            continue
        matches[number], separator = match, match[3] or "\t"
        cell = match[4].strip().rstrip(separator)  # a spreadsheet's empty columns
        if unquoted(cell) == cell and separator in cell:
            problems.append(f"{origin}: a third column, or a caption with {separator!r} unquoted")
        records.append(Record(match[1].strip(), unquoted(cell), origin))
    if problems:
        raise InputError(f"{len(problems)} line(s) cannot be read:{bullet_list(problems)}")

    def write(output: Path, queue: RevisionQueue) -> None:
        parts, highest = list(lines), dict[str, int]()
        for match in matches.values():
            highest[match[1]] = max(highest.get(match[1], 0), int(match[2]))
        for number, match in matches.items():
            if (revision := next(queue)) is None:
                continue
            texts, separator = [], match[3] or "\t"
            for turn, text in enumerate(map(on_one_line, revision)):
                highest[match[1]] += bool(turn)
                name = f"{match[1]}#{highest[match[1]] if turn else match[2]}"
                is_plain = separator not in text and unquoted(text) == text
                texts.append(name + separator + (text if is_plain else quoted(text)))
            parts[number - 1] = in_place_of(lines[number - 1], texts, lines[0])
        save(output, [mark, *parts])

    return Document(records, [path], write)


class Flickr8k(FileLayout):
    def read(self, name: str, scratch: Path) -> Source:
        root = existing_root(name, self.root)
        text_folder = _child(root, TEXT_FOLDERS) or root
        caption_file = _required(text_folder, [CAPTION_FILE])
        lists = {split: _required(text_folder, [file]) for split, file in SPLIT_LISTS.items()}
        photo_folder = _required(root, PHOTO_FOLDERS)
        photo_folder = _child(photo_folder, PHOTO_FOLDERS) or photo_folder

        listed = _read_lists(lists)
        records = read_token(caption_file, Hints()).records
        refuse_empty_captions(records)
        found = NameIndex([*listed]).match(record.image for record in records).found
        captions = [(found.get(r.image, r.image), r.caption, r.origin) for r in records]
        captioned = {image for image, _, _ in captions}
        if bare := [
            f"{image} ({at})" for image, (_, at) in listed.items() if image not in captioned
        ]:
            raise InputError(
                f"{caption_file} has no caption for {len(bare)} listed photo(s):{bullet_list(bare)}"
            )
        pairs = [
            Pair(image, caption, listed[image][0], origin, row, listed[image][0])
            for row, (image, caption, origin) in enumerate(captions)
            if image in listed
        ]
        notes = []
        if unlisted := captioned - set(listed):
            notes.append(f"Left out the captions of {len(unlisted)} photo(s) that are in no list.")
        files = [caption_file, *lists.values()]
        return Source(pairs, self.place(name, photo_folder), files, notes)


def _child(folder: Path, names: list[str]) -> Path | None:
    return next((child for name in names for child in children(folder, name)), None)


def _required(folder: Path, names: list[str]) -> Path:
    found = _child(folder, names)
    if found is None:
        raise InputError(f"{folder} holds no {' or '.join(names)}, which Flickr8k's layout needs.")
    return found


def _read_lists(lists: dict[str, Path]) -> dict[str, tuple[str, str]]:
    """Each photo's split, and the place that says so."""
    listed: dict[str, tuple[str, str]] = {}
    for split, path in lists.items():
        before = len(listed)
        for number, row in _rows(read_lines(path)[1]):
            image, origin = unquoted(row.rstrip(SEPARATORS)), f"{path}, line {number}"
            first_split, first_origin = listed.setdefault(image, (split, origin))
            if first_split != split:
                raise InputError(f"{origin}: {image} is also in another split ({first_origin}).")
        check_split_size(split, len(listed) - before, path)
    return listed
