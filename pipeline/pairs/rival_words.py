"""Words that exclude one another, such as colours. Each is a rival of the others in its group."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .sentences import WORD, with_word


class Group(NamedTuple):
    words: tuple[str, ...]
    prompt: str  # by which a photo chooses among them
    akin: tuple[frozenset[str], ...] = ()  # words that may all be true of one thing

    @property
    def prompts(self) -> list[str]:
        return [self.prompt.format(word) for word in self.words]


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


def words_of(caption: str) -> list[str]:
    return [word.lower() for word in WORD.findall(caption)]


def uses_of(group: Group, texts: Iterable[str]) -> tuple[list[int], list[str], np.ndarray]:
    """Of the texts with a word of the group: their positions, each one's last such word as it is
    written, and which of the group's words each one allows."""
    akin = {w: {w}.union(*(own for own in group.akin if w in own)) for w in group.words}
    positions, words, allowed = [], [], []
    for position, text in enumerate(texts):
        if own := [word for word in words_of(text) if word in akin]:
            positions.append(position)
            words.append(next(w for w in reversed(WORD.findall(text)) if w.lower() == own[-1]))
            true = set().union(*map(akin.__getitem__, own))
            allowed.append(bytes(word in true for word in group.words))
    return positions, words, np.frombuffer(b"".join(allowed), bool).reshape(-1, len(group.words))


def replaced(caption: str, word: str, rival: str) -> str:
    """With `rival` for the last `word`, in that word's letter case and with its own article."""
    *_, last = (own for own in WORD.finditer(caption) if own[0] == word)
    new = rival.upper() if word.isupper() else rival.capitalize() if word[0].isupper() else rival
    return with_word(caption, last, new)
