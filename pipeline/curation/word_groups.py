"""Groups of words that exclude one another, from a short list and from the file's own captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ..pairs.rival_words import LISTED, LISTED_WORDS, Group, words_of
from ..pairs.sentences import EMPTY_WORDS, WORD, is_title, names_in

FEWEST_CAPTIONS, LEAST_SHARE = 10, 0.1  # that have a place, for it to give a group
CLOSED = 0.5  # of those, that the group must cover. Anything can end a sentence about a scene
FEWEST_WORDS, MOST_WORDS, MOST_PLACES = 3, 40, 3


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
        enough = max(FEWEST_CAPTIONS, LEAST_SHARE * len(captions), CLOSED * counts.total())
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
