"""Reference captions, and pycocoevalcap's CIDEr-D with their statistics computed once."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pycocoevalcap.cider.cider_scorer import precook

from .tokenizer import tokenize

LONGEST_GRAM = 4
LENGTH_DEVIATION = 6.0

Gram = tuple[str, ...]
Tokenised = dict[str, list[str]]


_grams = lru_cache(2**14)(precook)


class Sentence(NamedTuple):
    weights: dict[Gram, float]  # tf-idf
    norms: list[float]  # for each length of n-gram
    length: int  # in bigrams, as pycocoevalcap counts it


class CiderD:
    """With the document frequencies of some images' references. Each text is tokenised."""

    def __init__(self, references: Iterable[Sequence[str]]) -> None:
        images_with, images = Counter[Gram](), 0
        for texts in references:
            images_with.update(set().union(*map(_grams, texts)))
            images += 1
        self._unseen_rarity = unseen = math.log(images)
        # Most grams occur once, which counts the same as never.
        self._rarity = {g: unseen - math.log(n) for g, n in images_with.items() if n > 1}
        self.weigh = lru_cache(2**12)(self._weigh)

    def score(self, caption: str, references: Sequence[Sentence]) -> float:
        own = self.weigh(caption)
        return 10 * sum(_similarity(own, reference) for reference in references) / len(references)

    def _weigh(self, text: str) -> Sentence:
        weights, squares, length = {}, [0.0] * LONGEST_GRAM, 0
        for gram, count in _grams(text).items():
            weights[gram] = weight = count * self._rarity.get(gram, self._unseen_rarity)
            squares[len(gram) - 1] += weight**2
            length += count * (len(gram) == 2)
        return Sentence(weights, [math.sqrt(square) for square in squares], length)

    def consensus(self, texts: Sequence[str]) -> int:
        """The position of the text that scores highest with all the others as its references."""
        counts = Counter(texts)
        return texts.index([*counts][int(np.argmax(self.agreements(counts)))])

    def agreements(self, counts: Mapping[str, int]) -> np.ndarray:
        """For each text, its summed similarities with all others, each as often as it occurs."""
        sentences, columns = [*map(self.weigh, counts)], dict[Gram, int]()
        cells = [
            (row, columns.setdefault(gram, len(columns)), weight, own.norms[len(gram) - 1] or 1)
            for row, own in enumerate(sentences)
            for gram, weight in own.weights.items()
        ]
        rows, grams, values, lengths = np.array(cells).reshape(-1, 4).T
        at, shape = (rows.astype(int), grams.astype(int)), (len(sentences), len(columns))
        weights, norms = np.zeros(shape), np.ones(shape)
        weights[at], norms[at] = values, lengths
        shared = np.count_nonzero(weights, 0) > 1  # the other grams only match themselves
        alone = np.square(weights / norms)[:, ~shared].sum(1)
        weights, norms = weights[:, shared], norms[:, shared]
        clipped = np.minimum(weights[:, None], weights)  # (captions, references, grams)
        cosines = np.einsum("crg,cg,rg->cr", clipped, 1 / norms, weights / norms) + np.diag(alone)
        sizes = np.array([own.length for own in sentences])
        cosines *= np.exp(-np.square(sizes[:, None] - sizes) / (2 * LENGTH_DEVIATION**2))
        return np.asarray((cosines @ [*counts.values()] - cosines.diagonal()) / LONGEST_GRAM)


def _similarity(caption: Sentence, reference: Sentence) -> float:
    cosines = 0.0
    for gram, weight in caption.weights.items():
        if wanted := reference.weights.get(gram):
            norms = caption.norms[len(gram) - 1] * reference.norms[len(gram) - 1]
            cosines += min(weight, wanted) * wanted / norms
    penalty = math.exp(-((caption.length - reference.length) ** 2) / (2 * LENGTH_DEVIATION**2))
    return penalty * cosines / LONGEST_GRAM


def _word_cosine(caption: Sentence, reference: Sentence) -> float:
    words = ((gram, weight) for gram, weight in caption.weights.items() if len(gram) == 1)
    product = sum(weight * reference.weights.get(gram, 0) for gram, weight in words)
    return product and product / (caption.norms[0] * reference.norms[0])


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

    def cider_by_image(self, captions: Mapping[str, str]) -> list[float]:
        """Times 100, in the order of `images`."""
        cider, weighed = self._prepared
        return [100 * cider.score(tokenize(captions[i]), weighed[i]) for i in self.images]

    def overlaps(self, captions: Mapping[str, str]) -> list[float]:
        """The TF-IDF cosine of the words, times 100. Length and word order do not count."""
        cider, weighed = self._prepared
        sentences = ((cider.weigh(tokenize(captions[i])), weighed[i]) for i in self.images)
        return [100 * fmean(_word_cosine(own, r) for r in theirs) for own, theirs in sentences]

    @cached_property
    def _prepared(self) -> tuple[CiderD, dict[str, list[Sentence]]]:
        cider = CiderD(self._references.values())
        return cider, {i: [*map(cider.weigh, texts)] for i, texts in self._references.items()}
