"""Reference captions, and pycocoevalcap's CIDEr-D with their statistics computed once."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from pycocoevalcap.cider.cider_scorer import precook

from .tokenizer import tokenize

LONGEST_GRAM = 4
LENGTH_DEVIATION = 6.0

Gram = tuple[str, ...]
Tokenised = dict[str, list[str]]


class Sentence(NamedTuple):
    weights: dict[Gram, float]  # tf-idf
    norms: list[float]  # for each length of n-gram
    length: int  # in bigrams, as pycocoevalcap counts it


class CiderD:
    """With the document frequencies of some images' references. Each text is tokenised."""

    def __init__(self, references: Iterable[Sequence[str]]) -> None:
        images_with, images = Counter[Gram](), 0
        for texts in references:
            images_with.update(set().union(*map(precook, texts)))
            images += 1
        self._unseen_rarity = unseen = math.log(images)
        # Most grams occur once, which counts the same as never.
        self._rarity = {g: unseen - math.log(n) for g, n in images_with.items() if n > 1}

    def score(self, caption: str, references: Sequence[Sentence]) -> float:
        own = self.weigh(caption)
        return 10 * sum(_similarity(own, reference) for reference in references) / len(references)

    def weigh(self, text: str) -> Sentence:
        weights, squares, length = {}, [0.0] * LONGEST_GRAM, 0
        for gram, count in precook(text).items():
            weights[gram] = weight = count * self._rarity.get(gram, self._unseen_rarity)
            squares[len(gram) - 1] += weight**2
            length += count * (len(gram) == 2)
        return Sentence(weights, [math.sqrt(square) for square in squares], length)


class PreparedCider:
    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        """The tokenised references of each image."""
        self._cider = CiderD(references)
        self._references = [list(map(self._cider.weigh, texts)) for texts in references]

    def by_image(self, captions: Sequence[str]) -> list[float]:
        return [self._cider.score(*both) for both in zip(captions, self._references, strict=True)]


def _similarity(caption: Sentence, reference: Sentence) -> float:
    cosines = 0.0
    for gram, weight in caption.weights.items():
        if wanted := reference.weights.get(gram):
            norms = caption.norms[len(gram) - 1] * reference.norms[len(gram) - 1]
            cosines += min(weight, wanted) * wanted / norms
    penalty = math.exp(-((caption.length - reference.length) ** 2) / (2 * LENGTH_DEVIATION**2))
    return penalty * cosines / LONGEST_GRAM


class References:
    def __init__(self, captions_by_image: Mapping[str, Sequence[str]]) -> None:
        self.images = list(captions_by_image)
        self._references = {
            image: [tokenize(caption) for caption in captions]
            for image, captions in captions_by_image.items()
        }

    def paired_with(self, captions: Mapping[str, str]) -> tuple[Tokenised, Tokenised]:
        """The two arguments of a pycocoevalcap scorer."""
        return self._references, {image: [tokenize(captions[image])] for image in self.images}

    def cider(self, captions: Mapping[str, str]) -> float:
        return 100 * fmean(self._cider.by_image([tokenize(captions[i]) for i in self.images]))

    @cached_property
    def _cider(self) -> PreparedCider:
        return PreparedCider(list(self._references.values()))
