"""Which captions are clearly not English, and so need an encoder that knows other languages."""

import random
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from .sentences import WORD

# English against the likeliest language. None of 5,400 English captions and sentences was below it.
ENGLISH_ODDS = 0.01
CHARACTERS_READ = 300
LAST_LATIN_LETTER = "\u024f"
FEWEST_PLAIN_WORDS = 2  # fewer are the small words of a name, as in "Acqua di Gio"
MOSTLY = 0.5
REFERENCES_SAMPLED, MIXED_SHARE = 200, 0.2


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def is_foreign(captions: Sequence[str]) -> np.ndarray:
    """Among English captions, one that is foreign by its capitalised names alone is not."""
    foreign = {caption for caption in set(captions) if _looks_foreign(caption)}
    if sum(caption in foreign for caption in captions) <= MOSTLY * len(captions):
        foreign = set(filter(_is_foreign_beside_its_names, foreign))
    return np.array([caption in foreign for caption in captions], bool)


def mixture_notes(references: Sequence[str]) -> list[str]:
    # At random, since a file may take its languages in turn.
    sample = random.Random(0).sample(references, min(len(references), REFERENCES_SAMPLED))
    if not MIXED_SHARE <= (share := is_foreign(sample).mean()) <= 1 - MIXED_SHARE / 2:
        return []
    return [
        f"The references are in several languages: about {1 - share:.0%} look like English. CIDEr "
        "is a mean over a photo's references, so keep one language, or add a column `language`."
    ]


@lru_cache(2**16)  # each fold asks again
def _looks_foreign(text: str) -> bool:
    chances = dict(_identifier().rank(text[:CHARACTERS_READ].lower()))
    return bool(chances["en"] < ENGLISH_ODDS * max(chances.values()))


def _is_foreign_beside_its_names(caption: str) -> bool:
    words = WORD.findall(caption[:CHARACTERS_READ])
    if any(word[0] > LAST_LATIN_LETTER for word in words):
        return True
    plain = [word for word in words if word[0].islower()]
    is_title = len(plain) < max(FEWEST_PLAIN_WORDS, len(words) / 3)
    return not is_title
