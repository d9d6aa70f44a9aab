"""The caption file beside each photo: dog.txt, dog.jpg.txt, dog.caption or dog.json."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ..core.files import write_text
from ..pairs.photos import suffix_of
from . import exact_json
from .photo_names import composed
from .records import (
    LONGEST_CAPTION,
    Document,
    Record,
    RevisionQueue,
    in_place_of,
    on_one_line,
    read_lines,
)

SIDECAR_SUFFIXES = [".txt", ".caption"]  # of several, the first is read
NAMES_IN_A_NOTE = 5
# A line that is no caption by itself: Markdown's heading, fence, table or bold label, or a tag.
_MARKUP = re.compile(r"#{1,6} |```|\|.*\|$|\*\*.+\*\*|[-=]{3,}$|</?\w+>$")
_BULLET = re.compile(r"[-*+•] |\d+[.)] ")
_SENTENCE_END = tuple(".!?\"')\u3002")


def find_sidecars(
    files: Sequence[str], photos: Sequence[str], suffixes: Sequence[str] = SIDECAR_SUFFIXES
) -> tuple[dict[str, str], list[str]]:
    """Each photo's file, in the same place, and notes on the others."""
    texts = [name for name in files if suffix_of(name) in suffixes]
    texts.sort(key=lambda name: suffixes.index(suffix_of(name)))
    stems = {composed(stem) for photo in photos for stem in (photo, _stem(photo))}
    exact, any_case = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name in texts:
        # Letter case counts where it tells photos apart.
        stem = composed(_stem(name))
        (exact[stem] if stem in stems else any_case[stem.casefold()]).append(name)

    sidecars, claimed, doubles = {}, set(), Counter[tuple[str, ...]]()
    for photo in photos:
        own_stems = [composed(photo), composed(_stem(photo))]
        own = [name for stem in own_stems for name in exact.get(stem, [])]
        own = own or [name for stem in own_stems for name in any_case.get(stem.casefold(), [])]
        own.sort(key=lambda name: suffixes.index(suffix_of(name)))
        if own:
            sidecars[photo] = own[0]
            claimed.update(own)
        if own[1:]:
            doubles[tuple(composed(name)[len(own_stems[1]) :] for name in own)] += 1
    notes = [
        f"{count} photo(s) have both {' and '.join(endings)} files, and only {endings[0]} was read."
        for endings, count in doubles.items()
    ]
    orphans = [name for name in texts if name not in claimed]
    return sidecars, notes + note_on(orphans, "caption file(s) have no photo, and were not read")


def _stem(name: str) -> str:
    return name.rpartition(".")[0]


def note_on(names: Sequence[str], what: str) -> list[str]:
    more = ", ..." if names[NAMES_IN_A_NOTE:] else "."
    return [f"{len(names)} {what}: {', '.join(names[:NAMES_IN_A_NOTE])}{more}"] if names else []


def read_sidecar(file: Path, photo: str) -> Document:
    """A caption a line, unless the lines are clearly one text."""
    mark, lines = read_lines(file)
    filled = {number: line.strip() for number, line in enumerate(lines, start=1) if line.strip()}
    text = "".join(lines)
    if len(filled) < 2 or _is_one_text(text.strip(), [*filled.values()]):
        return _read_whole(file, photo, mark, text)

    def write(output: Path, queue: RevisionQueue) -> None:
        parts = list(lines)
        for number in filled:
            if (revision := next(queue)) is not None:
                texts = [*map(on_one_line, revision)]
                parts[number - 1] = in_place_of(lines[number - 1], texts, lines[0])
        write_text(output, mark + "".join(parts))

    whole = str(file)
    records = [Record(photo, line, f"{file}, line {n}", whole=whole) for n, line in filled.items()]
    return Document(records, [file], write)


def _read_whole(file: Path, photo: str, mark: str, text: str) -> Document:
    def write(output: Path, queue: RevisionQueue) -> None:
        if (revision := next(queue)) is None:
            write_text(output, mark + text)
            return
        texts = [*map(on_one_line, revision)] if "\n" not in text.strip() else revision
        write_text(output, mark + in_place_of(text or "\n", texts, text))

    return Document([Record(photo, text.strip(), str(file))], [file], write)


def _is_one_text(text: str, lines: Sequence[str]) -> bool:
    if len(text) > LONGEST_CAPTION:
        return False
    with suppress(ValueError, RecursionError):
        exact_json.loads(text)
        return True
    has_a_list = not _BULLET.match(lines[0]) and any(map(_BULLET.match, lines))
    if has_a_list or any(map(_MARKUP.match, lines)):
        return True
    # Prose that was wrapped: a sentence runs on into the next line.
    is_prose = text[0].isupper() and text.endswith(_SENTENCE_END)
    return any(
        line.endswith((",", ":")) or (is_prose and line[-1].isalnum() and following[0].islower())
        for line, following in pairwise(lines)
    )
