"""Batched beam search and sampling for a from-scratch captioner. One beam is greedy search.

A caption's score is its summed log-probability. That only falls as words are added, so an image
leaves the batch as soon as its best finished caption beats all its open beams.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from ..core.device_memory import Halving
from ..core.hardware import at_once, fastest_dtype, mixed_precision, reseed, to_device
from ..encoders.features import ImageFeatures
from ..evaluation.references import CiderD
from ..pairs.vocabulary import END, START, UNKNOWN, Vocabulary
from .batch import mask_on
from .captioner import Captioner, Sizes

BEAMS_AT_ONCE = {"on_cpu": 512, "on_gpu": 2048}  # each word of a batch waits for the GPU
CONSENSUS_TEMPERATURE = 0.6
_halving = Halving("photo")  # one for all validations, so that only the first runs out of memory

Decoded = TypeVar("Decoded")


def next_word_log_probabilities(logits: Tensor, length: int, max_words: int) -> Tensor:
    """With -inf for what may not follow `length` words: captions hold 1 to max_words real words."""
    log_probabilities = logits.float().log_softmax(-1)
    log_probabilities[..., [START, UNKNOWN]] = -math.inf
    if length == 0:
        log_probabilities[..., END] = -math.inf
    if length == max_words:
        log_probabilities[..., UNKNOWN:] = -math.inf
    return log_probabilities


@torch.inference_mode()
def beam_search(
    model: Captioner, regions: Tensor, beam: int, mask: Tensor | None = None
) -> list[list[int]]:
    """The best caption found for each image, without START or END."""
    count, device, max_words = len(regions), regions.device, model.sizes.max_words
    best_scores = torch.full((count,), -math.inf, device=device)
    best_words = torch.full((count, max_words + 1), END, device=device)

    decoder = model.start_decoding(regions, mask)
    images = torch.arange(count, device=device)  # those still open
    scores = torch.zeros(count, 1, device=device)  # (images, beams)
    words = torch.full((count, 1, 1), START, device=device)  # (images, beams, 1 + length)
    for length in range(max_words + 1):
        following = next_word_log_probabilities(decoder.step(words[..., -1]), length, max_words)
        candidates = (scores[..., None] + following).flatten(1)
        scores, chosen = candidates.topk(min(beam, candidates.shape[1]))
        parents, last = chosen // following.shape[-1], chosen % following.shape[-1]
        words = torch.cat([words.take_along_dim(parents[..., None], 1), last[..., None]], 2)

        ended_score, ended_beam = scores.where(last == END, -math.inf).max(1)
        better = ended_score > best_scores[images]
        best_scores[images[better]] = ended_score[better]
        best_words[images[better], : length + 1] = words[better, ended_beam[better], 1:]

        scores = scores.where(last != END, -math.inf)
        still_open = (scores.amax(1) > best_scores[images]).nonzero()[:, 0]
        if not len(still_open):
            break
        images, scores, words = images[still_open], scores[still_open], words[still_open]
        decoder.keep(still_open, parents[still_open])
    return [caption[: caption.index(END)] for caption in best_words.tolist()]


def forbidden_words(sizes: Sizes, device: torch.device) -> Tensor:
    """(max_words + 1, vocabulary), true for what may not follow that many words."""
    even = torch.zeros(sizes.vocabulary, device=device)
    lengths = range(sizes.max_words + 1)
    return torch.stack(
        [next_word_log_probabilities(even, n, sizes.max_words) for n in lengths]
    ).isinf()


@torch.no_grad()
def sample_captions(
    model: Captioner,
    regions: Tensor,
    count: int,
    mask: Tensor | None = None,
    temperature: float = 1.0,
) -> list[list[list[int]]]:
    """`count` captions for each image, drawn from the model's distribution over allowed words."""
    device, max_words = regions.device, model.sizes.max_words
    decoder = model.start_decoding(regions, mask)
    drawn = torch.full((len(regions) * count, max_words + 1), END, device=device)
    # After the first word, each sample is decoded as an image, and leaves the batch at its end.
    unfinished = torch.arange(len(drawn), device=device)
    words = torch.full((len(regions), 1), START, device=device)
    for length in range(max_words):
        following = next_word_log_probabilities(decoder.step(words), length, max_words)
        # By the inverse of the distribution: `multinomial` draws a number for every word.
        below = (following[:, 0] / temperature).softmax(-1).cumsum(-1)
        shares = 1 - torch.rand(len(drawn), device=device)[unfinished].view(len(below), -1)
        words = torch.searchsorted(below, shares * below[:, -1:]).view(-1, 1)
        drawn[unfinished, length] = words[:, 0]
        if not len(going_on := (words[:, 0] != END).nonzero()[:, 0]):
            break
        unfinished, words = unfinished[going_on], words[going_on]
        decoder.keep(going_on if length else going_on // count, torch.zeros_like(words))
    samples = drawn.view(len(regions), count, -1).tolist()
    return [[own[: own.index(END)] for own in image] for image in samples]


def caption_images(
    model: Captioner, vocabulary: Vocabulary, features: ImageFeatures, images: list[str], beam: int
) -> dict[str, str]:
    def search(frozen: Captioner, regions: Tensor, mask: Tensor | None) -> list[list[int]]:
        return beam_search(frozen, regions, beam, mask)

    found = _in_batches(search, model, features, images, beam)
    return dict(zip(images, map(vocabulary.decode, found), strict=True))


def consensus_captions(
    model: Captioner,
    vocabulary: Vocabulary,
    features: ImageFeatures,
    images: list[str],
    samples: int,
) -> dict[str, str]:
    """Of the greedy caption and some sampled ones, that which agrees best with the others."""

    def draw(frozen: Captioner, regions: Tensor, mask: Tensor | None) -> list[list[list[int]]]:
        drawn = sample_captions(frozen, regions, samples, mask, CONSENSUS_TEMPERATURE)
        greedy = beam_search(frozen, regions, 1, mask)
        return [[first, *others] for first, others in zip(greedy, drawn, strict=True)]

    reseed(samples)
    drawn = [
        [*map(vocabulary.decode, own)]
        for own in _in_batches(draw, model, features, images, samples)
    ]
    cider = CiderD(drawn)  # so a phrase counts the less, the more photos it was drawn for
    return {i: texts[cider.consensus(texts)] for i, texts in zip(images, drawn, strict=True)}


def _in_batches(
    decode: Callable[[Captioner, Tensor, Tensor | None], list[Decoded]],
    model: Captioner,
    features: ImageFeatures,
    images: list[str],
    beams: int,
) -> Iterator[Decoded]:
    device = model.feature_mean.device
    model = model.frozen(fastest_dtype(device))
    batches = min(len(images), math.ceil(len(images) * beams / at_once(**BEAMS_AT_ONCE)))

    def of_part(part: Sequence[int]) -> list[Decoded]:
        rows = np.array(part)
        regions = to_device(features.regions(rows), device)
        with mixed_precision(device):
            return decode(model, regions, mask_on(device, features.mask(rows)))

    for rows in np.array_split(features.rows_of(images), batches):
        yield from chain(*_halving.in_parts(of_part, rows.tolist()))
