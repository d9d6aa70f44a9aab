"""Signs that a captioner has not learnt to describe photos, which a score alone would hide."""

import re
from collections import Counter
from collections.abc import Collection

from ..core.errors import printable

LONGEST_PHRASE = 6  # words
REPEATS = 3  # in a row. People too write a word twice
LOOPING_SHARE = 0.1
SAME_SHARE = 0.8
PHOTOS_FOR_EACH_COMMON = 10  # so that a few photos of one thing may have one caption
MOST_COMMON = 3
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"  # Japanese and Chinese, where a character is taken as word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}.,;:!?]+")


def collapse_warnings(captions: Collection[str]) -> list[str]:
    """`captions` are one model's, of different photos."""
    warnings = []
    looping = [caption for caption in captions if _loops(_words(caption))]
    if looping and len(looping) >= LOOPING_SHARE * len(captions):
        warnings.append(
            f"{len(looping)} of {len(captions)} captions repeat a word or phrase over and over, "
            f"such as {_quoted(looping[0])}."
        )
    counts = Counter(map(_words, captions))
    common = counts.most_common(min(MOST_COMMON, len(captions) // PHOTOS_FOR_EACH_COMMON))
    if common and (same := sum(count for _, count in common)) >= SAME_SHARE * len(captions):
        example = next(caption for caption in captions if _words(caption) == common[0][0])
        which = (
            f"one of only {len(common)} captions, such as" if common[1:] else "the same caption,"
        )
        warnings.append(f"{same} of {len(captions)} photos get {which} {_quoted(example)}.")
    advice = "The model may need more training pairs or steps, or be unfit for these photos."
    return [f"Warning: {warning} {advice}" for warning in warnings]


def _words(caption: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(caption.casefold()))


def _loops(words: tuple[str, ...]) -> bool:
    return any(
        words[start : start + size] * REPEATS == words[start : start + size * REPEATS]
        for size in range(1, LONGEST_PHRASE + 1)
        for start in range(len(words) - size * REPEATS + 1)
    )


def _quoted(caption: str) -> str:
    return f'"{printable(caption[:80])}"'
