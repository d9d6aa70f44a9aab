"""Stock `nn.Transformer`, used as ImageCaptioning.pytorch uses its own Transformer.

Training encodes an image once for each caption and pads captions to 18 positions. Decoding encodes
it once, and then recomputes the whole prefix of every beam at every step.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from simicl.captioning.captioner import Sizes
from simicl.captioning.hyperparameters import ModelSettings
from simicl.pairs.vocabulary import END, START, UNKNOWN

PADDING = -1


class Baseline(nn.Module):
    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__()
        width, self.max_words = settings.width, sizes.max_words
        self.regions = nn.Sequential(
            nn.Linear(sizes.feature_width, width), nn.ReLU(), nn.Dropout(settings.dropout)
        )
        self.words = nn.Embedding(sizes.vocabulary, width)
        self.positions = nn.Embedding(sizes.max_words + 1, width)
        self.transformer = nn.Transformer(
            width,
            settings.heads,
            settings.encoder_layers,
            settings.decoder_layers,
            settings.feedforward,
            settings.dropout,
            batch_first=True,
            norm_first=True,
        )
        self.output = nn.Linear(width, sizes.vocabulary)

    def encode(self, regions: Tensor) -> Tensor:
        memory: Tensor = self.transformer.encoder(self.regions(regions))
        return memory

    def decode(self, words: Tensor, memory: Tensor) -> Tensor:
        length = words.shape[1]
        causal = nn.Transformer.generate_square_subsequent_mask(length, words.device)
        x = self.words(words) + self.positions.weight[:length]
        decoded: Tensor = self.transformer.decoder(x, memory, causal, tgt_is_causal=True)
        return decoded

    def loss(self, regions: Tensor, captions_of_image: Sequence[Sequence[list[int]]]) -> Tensor:
        owners = [image for image, own in enumerate(captions_of_image) for _ in own]
        rows = [
            [START, *words, END] + [PADDING] * (self.max_words - len(words))
            for own in captions_of_image
            for words in own
        ]
        padded = torch.tensor(rows, device=regions.device)
        decoded = self.decode(padded[:, :-1].clamp(min=0), self.encode(regions[owners]))
        logits = self.output(decoded).flatten(0, 1).float()
        return functional.cross_entropy(logits, padded[:, 1:].flatten(), ignore_index=PADDING)

    @torch.inference_mode()
    def beam_search(self, regions: Tensor, beam: int) -> list[list[int]]:
        """Every caption has `max_words` words, and then the end is scored."""
        images, memory = len(regions), self.encode(regions)
        words = torch.full((images, 1, 1), START, device=regions.device)
        scores = torch.zeros(images, 1, device=regions.device)
        for length in range(self.max_words + 1):
            decoded = self.decode(words.flatten(0, 1), memory.repeat_interleave(words.shape[1], 0))
            following = self.output(decoded[:, -1]).float().log_softmax(-1)
            following = following.view(images, words.shape[1], -1)
            if length == self.max_words:
                break
            following[..., : UNKNOWN + 1] = -math.inf
            scores, chosen = (scores[..., None] + following).flatten(1).topk(beam)
            parents, last = chosen // following.shape[-1], chosen % following.shape[-1]
            words = torch.cat([words.take_along_dim(parents[..., None], 1), last[..., None]], 2)
        best = (scores + following[..., END]).argmax(1)
        return words[torch.arange(images), best, 1:].tolist()
