"""Groups of words that exclude one another, from a short list and from the file's own captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..pairs.sentences import EMPTY_WORDS, WORD, is_title, names_in


class Group(NamedTuple):
    words: tuple[str, ...]
    prompt: str  # by which a photo chooses among them
    akin: tuple[frozenset[str], ...] = ()  # words that may all be true of one thing


def _group(words: str, prompt: str, akin: str = "") -> Group:
    return Group(tuple(words.split()), prompt, tuple(frozenset(s.split()) for s in akin.split(",")))


LISTED = [
    _group(
        "black white grey red blue green yellow orange pink purple brown beige "
        "navy maroon silver gold",
        "a {} object",
        "grey silver, blue navy, black navy, red maroon, brown maroon, brown beige, beige white, "
        "gold yellow, gold beige, silver white",
    ),
    _group("men women", "a product for {}"),
    _group("men's women's", "a {} product"),
    _group("boys girls", "a product for {}"),
    _group("man woman", "a photo of a {}"),
    _group("boy girl", "a photo of a {}"),
    _group("dog cat horse cow sheep bird elephant giraffe zebra bear", "a photo of a {}"),
    _group("car bus train truck bicycle motorcycle boat airplane", "a photo of a {}"),
]
LISTED_WORDS = frozenset(word for group in LISTED for word in group.words)

FEWEST_CAPTIONS, LEAST_SHARE = 10, 0.1  # that have a place, for it to give a group
FEWEST_WORDS, MOST_WORDS, MOST_PLACES = 3, 40, 3


def words_of(caption: str) -> list[str]:
    return [word.lower() for word in WORD.findall(caption)]


def groups_of(captions: Sequence[str]) -> list[Group]:
    """The listed ones, then the words that fill one place in many captions, such as their end."""
    places: dict[tuple[object, ...], Counter[str]] = defaultdict(Counter)
    for caption in captions:
        for place, word in _places(caption):
            places[place][word] += 1
    found = []
    for counts in sorted(places.values(), key=lambda counts: -counts.total()):
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        words = [word for word in ranked[:MOST_WORDS] if counts[word] > 1]
        enough = max(FEWEST_CAPTIONS, LEAST_SHARE * len(captions))
        if len(words) >= FEWEST_WORDS and sum(counts[word] for word in words) >= enough:
            found.append(Group(tuple(words), "a photo of {}"))
    return [*LISTED, *found[:MOST_PLACES]]


def _places(caption: str) -> Iterable[tuple[tuple[object, ...], str]]:
    """A place is the words on both sides, or the end. A name fills none, but in a title, where
    every word looks like one, the last says what kind of thing it is."""
    written, names, words = WORD.findall(caption), names_in(caption), words_of(caption)
    for at, word in enumerate(words):
        if word in EMPTY_WORDS or word in LISTED_WORDS or not word.replace("-", "").isalpha():
            continue
        if at == len(words) - 1 and (written[at] not in names or is_title(caption)):
            yield (), word
        elif 0 < at < len(words) - 1 and written[at] not in names:
            yield (words[at - 1], words[at + 1]), word
