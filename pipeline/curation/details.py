"""Change one object, colour or count of an English caption, so that it is nearly right."""

from collections.abc import Iterable

import numpy as np

from ..pairs.rival_words import words_of
from ..pairs.sentences import WORD, with_word

# A word gives way to another of its line. Those of a line are not taken for one another.
_KINDS = [
    "red blue green yellow black white purple pink orange brown",
    "two three four five six",
    "man woman",
    "boy girl",
    "dog cat horse cow bird elephant giraffe zebra bear",
    "car bus train bicycle motorcycle boat airplane truck",
    "ball frisbee kite stick umbrella guitar",
    "skateboard surfboard snowboard",
    "pizza cake sandwich banana",
    "table bed bench couch",
    "laptop book phone clock",
    "beach street field kitchen forest",
    "snow sand grass water",
    "hat helmet scarf",
    "circle square triangle",
]
_IRREGULAR = {"man": "men", "woman": "women"}


def _plural(noun: str) -> str:
    return _IRREGULAR.get(noun, noun + ("es" if noun.endswith(("s", "ch")) else "s"))


_LINES = [kind.split() for kind in _KINDS]
ALTERNATIVES = {
    word: [other for other in line if other != word]
    for line in (*([*map(_plural, nouns)] for nouns in _LINES[2:]), *_LINES)
    for word in line
}


def with_wrong_detail(
    caption: str, true_captions: Iterable[str], rng: np.random.Generator
) -> tuple[str, str] | None:
    """The new caption and its wrong word, which no true caption has, if there can be one."""
    true_words = words_of(" ".join(true_captions))
    choices = [
        (word, others)
        for word in WORD.finditer(caption)
        if (others := [o for o in ALTERNATIVES.get(word[0].lower(), []) if o not in true_words])
    ]
    if not choices:
        return None
    word, others = choices[rng.integers(len(choices))]
    new = others[rng.integers(len(others))]
    new = new.capitalize() if word[0][0].isupper() else new
    return with_word(caption, word, new), new
