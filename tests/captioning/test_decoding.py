from itertools import product

import pytest
import torch

from simicl.captioning.batch import Batch
from simicl.captioning.decoding import beam_search
from simicl.pairs.vocabulary import END, SPECIAL_WORDS


@torch.no_grad()
def log_probabilities(model, regions, caption):
    """(words + 1, vocabulary), from the training path, which has no cache."""
    batch = Batch.collate(regions[None].numpy(), [[caption]], torch.device("cpu"))
    return model(batch).log_softmax(-1)


def plain_beam_search(model, regions, beam):
    """One image, one beam at a time, and always to the last position."""
    open_beams, finished = [(0.0, [])], []
    for length in range(model.sizes.max_words + 1):
        allowed = [END] if length else []
        if length < model.sizes.max_words:
            allowed += range(len(SPECIAL_WORDS), model.sizes.vocabulary)
        candidates = []
        for score, words in open_beams:
            following = log_probabilities(model, regions, words)[-1].tolist()
            candidates += [(score + following[word], [*words, word]) for word in allowed]
        kept = sorted(candidates, reverse=True)[:beam]
        finished += [(score, words[:-1]) for score, words in kept if words[-1] == END]
        open_beams = [(score, words) for score, words in kept if words[-1] != END]
    return max(finished)[1]


@pytest.mark.parametrize("beam", [1, 2, 3, 8])
def test_batched_search_matches_a_plain_one(random_captioner, architecture, beam):
    lengths = set()
    for seed in range(4):
        model = random_captioner(seed, architecture=architecture)
        last_layer = model.decoder_norm if architecture == "transformer" else model.word_output
        with torch.no_grad():
            last_layer.weight *= 4  # confident enough that long captions can win
        regions = torch.randn(6, 3, 5) * 3
        captions = beam_search(model, regions, beam)
        assert captions == [plain_beam_search(model, image, beam) for image in regions]
        lengths.add(frozenset(map(len, captions)))
    assert any(len(in_batch) > 1 for in_batch in lengths), "no image left its batch early"


def test_a_beam_as_wide_as_all_captions_finds_the_likeliest(random_captioner):
    captions = [list(words) for length in (1, 2, 3) for words in product([3, 4, 5], repeat=length)]
    for seed in range(4):
        model = random_captioner(seed, vocabulary=6, max_words=3)
        with torch.no_grad():
            model.decoder_norm.weight *= 4
        regions = torch.randn(3, 5)
        totals = [
            log_probabilities(model, regions, words)[range(len(words) + 1), [*words, END]].sum()
            for words in captions
        ]
        assert beam_search(model, regions[None], 40) == [captions[torch.stack(totals).argmax()]]
