"""A caption's sentences and words."""

import re
from itertools import pairwise

from ..core.scripts import IDEOGRAPHS

LONG_CAPTION = 100  # characters, below which a caption is read in one piece
LONGEST_PIECE = 32  # words, which any of the encoders reads whole
SHORTEST_SENTENCE = 3  # words; a shorter one joins its neighbour

# Each ideograph counts as a word.
WORD = re.compile(rf"[{IDEOGRAPHS}]|[^\W{IDEOGRAPHS}]+(?:['\u2019-][^\W{IDEOGRAPHS}]+)*")
# Not after an initial or a short title, as in "John F. Kennedy" and "St. Paul".
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?![a-z\d])|(?<=[\u3002\uff01\uff1f])|\n+"
)
_PICTURE = r"(?:(?:the|this|an?|two) )?(?:first )?(?:image|picture|photo)s?"
_OPENING = re.compile(
    rf"(?i)^(?:in (?:the \w+ of )?{_PICTURE},? (?:(?:we|i) can see |there (?:is|are) )?"
    rf"|{_PICTURE} (?:shows|depicts|features) |(?:here is |(?=two )){_PICTURE} of )"
)
# SmolVLM often takes one photo for two.
_SECOND_PICTURE = re.compile(
    r"(?i)[.,;]? (?:(?:while|and|whereas) )?(?:in )?the (?:first|second) (?:image|picture)\b.*"
)
# English words that state nothing by themselves.
_EMPTY = "a an the some its his her their it there this these be is are was were that who which has"
_EMPTY += " have and while as of to for in on at with by from into onto"
EMPTY_WORDS = frozenset(_EMPTY.split())


def pieces(caption: str) -> list[str]:
    """A long caption's sentences, each short enough to be read whole. A short caption is one."""
    if len(caption) + 2 * len(re.findall(f"[{IDEOGRAPHS}]", caption)) < LONG_CAPTION:
        return [caption]
    sentences: list[str] = []
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(caption))):
        if sentences and min(map(_word_count, (sentence, sentences[-1]))) < SHORTEST_SENTENCE:
            sentences[-1] += f" {sentence}"
        else:
            sentences.append(sentence)
    parts = [part for sentence in sentences for part in _evenly_cut(sentence)]
    return parts if parts[1:] else [caption]


def as_a_caption(text: str) -> str:
    """A chat model's answer, without its talk about the picture, and without a later sentence that
    its limit of tokens has cut."""
    if opening := _OPENING.match(text):
        text = text[opening.end() :]
        text = text[:1].upper() + text[1:]
    text = _SECOND_PICTURE.sub(".", text)
    ends = [end.start() for end in _SENTENCE_END.finditer(text)]
    if ends and not re.search(r"[.!?\u3002\uff01\uff1f]\W*$", text):
        return text[: ends[-1]]
    return text


def names_in(text: str) -> set[str]:
    """Its capitalised words, but for one that merely starts it. In a title, that is every word."""
    words = [] if text.isupper() else WORD.findall(text)
    later = [word for word in words[1:] if word[0].isupper()]
    starts_with_a_name = bool(later) and (words[1] in later or 2 * len(later) >= len(words))
    return {*later, *(words[:1] if starts_with_a_name and words[0][0].isupper() else [])}


def is_title(text: str) -> bool:
    """Most of its words look like names."""
    return 2 * len(names_in(text)) > len(set(WORD.findall(text)))


def with_word(text: str, old: re.Match[str], new: str) -> str:
    """`new` in the place of `old`, with the article that suits it."""
    article = r"\1n " if new[0].lower() in "aeiou" else r"\1 "
    return re.sub(r"\b([Aa])n? $", article, text[: old.start()]) + new + text[old.end() :]


def _word_count(text: str) -> int:
    return len(WORD.findall(text))


def _evenly_cut(sentence: str) -> list[str]:
    starts = [word.start() for word in WORD.finditer(sentence)]
    count = -(-len(starts) // LONGEST_PIECE)
    cuts = [0, *(starts[part * len(starts) // count] for part in range(1, count)), len(sentence)]
    return [sentence[start:end].strip() for start, end in pairwise(cuts)]
