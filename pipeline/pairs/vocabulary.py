"""Captions to word numbers, and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from pydantic import Field

from ..core.errors import InputError
from ..core.settings import Settings

START, END, UNKNOWN = range(3)
SPECIAL_WORDS = ["<start>", "<end>", "<unknown>"]

# `\w` lacks the combining marks, such as Hindi's vowel signs. An emoji's selector is no spelling.
_MARKS = "".join(c for c in map(chr, range(0xFE00)) if unicodedata.category(c).startswith("M"))
_LETTERS = rf"\w[\w{_MARKS}]*"
_JOINER = r"[-\u200c\u200d]|'(?!s\b)"  # Persian and Sinhala have invisible ones inside words
# The possessive is a word of its own, whether it is written "dog's" or "dog 's".
_WORD = re.compile(rf"(?:(?<=\w)|(?<=\w ))'s\b|{_LETTERS}(?:(?:{_JOINER}){_LETTERS})*")


class VocabularySettings(Settings):
    min_count: int = Field(ge=1)
    max_words: int = Field(ge=1)


def split_words(caption: str) -> list[str]:
    text = unicodedata.normalize("NFC", caption.lower())
    return _WORD.findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


class Vocabulary:
    def __init__(self, words: Sequence[str], max_words: int) -> None:
        self.words = list(words)
        self.max_words = max_words
        self._numbers = {word: number for number, word in enumerate(words)}

    @classmethod
    def count(
        cls,
        training_captions: Iterable[str],
        settings: VocabularySettings,
        key: str = "vocabulary.min_count",
    ) -> Self:
        counts = Counter(word for caption in training_captions for word in split_words(caption))
        kept = sorted(word for word, count in counts.items() if count >= settings.min_count)
        if not kept:
            raise InputError(
                f"No word occurs {settings.min_count} times in the training captions. Lower {key}."
            )
        return cls([*SPECIAL_WORDS, *kept], settings.max_words)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, caption: str) -> list[int]:
        """The caption's first `max_words` words, without START or END."""
        return [self._numbers.get(word, UNKNOWN) for word in split_words(caption)[: self.max_words]]

    def decode(self, numbers: Iterable[int]) -> str:
        return " ".join(self.words[number] for number in numbers).replace(" 's", "'s")
