"""What the LSTM captioners share: unrolling a batch, scheduled sampling, and a search's state.

An image is encoded once for all its captions or beams, and a caption leaves the unrolling at its
last word, so nothing is computed on padding.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..core.hardware import to_device
from ..training.layers import Dropout
from .batch import Batch
from .captioner import Captioner, Levels, Sizes
from .hyperparameters import ModelSettings

State = tuple[Tensor, ...]  # each (images, beams, width)


class Memory(NamedTuple):
    summary: Tensor  # (images, 1, any width)
    keys: Tensor  # (images, ...), in the architecture's own layout
    values: Tensor  # the same
    mask: Tensor | None

    def of(self, images: Tensor | slice) -> "Memory":
        mask = None if self.mask is None else self.mask[images]
        return Memory(self.summary[images], self.keys[images], self.values[images], mask)


class BeamLstmCell(nn.LSTMCell):
    def advance(self, inputs: list[Tensor], hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Every tensor is (images, beams, width)."""
        rows = torch.cat(inputs, -1).flatten(0, 1)
        new_hidden, new_cell = self(rows, (hidden.flatten(0, 1), cell.flatten(0, 1)))
        return new_hidden.view_as(hidden), new_cell.view_as(cell)


class RecurrentCaptioner(Captioner):
    state_parts: int

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.dropout = Dropout(settings.dropout)
        self.region_projection = nn.Linear(sizes.feature_width, settings.width)
        self.region_positions = nn.Parameter(torch.randn(sizes.regions, settings.width) / 2)
        self.word_vectors = nn.Embedding(sizes.vocabulary, settings.width)
        self.word_output = nn.Linear(settings.width, sizes.vocabulary)
        self.levels = Levels(sizes.levels, settings.width)

    def measure_words(self, counts: Tensor) -> None:
        """Start at the words' frequencies. An LSTM that has to learn them saturates, and stalls."""
        self.word_output.bias.detach().copy_((counts + 1.0).log().log_softmax(0))

    @abstractmethod
    def remember(self, regions: Tensor, mask: Tensor | None) -> Memory:
        """All that decoding needs of standardised `regions`."""

    @abstractmethod
    def advance(self, words: Tensor, state: State, memory: Memory) -> State:
        """Read embedded `words` (images, beams, width). The first part predicts the next word."""

    def embed_regions(self, regions: Tensor) -> Tensor:
        x = self.region_projection(regions) + self.region_positions
        embedded: Tensor = self.dropout(x.relu())
        return embedded

    def embed_words(self, words: Tensor, levels: Tensor | None = None) -> Tensor:
        embedded: Tensor = self.dropout(self.levels(self.word_vectors(words), levels))
        return embedded

    def logits(self, outputs: Tensor) -> Tensor:
        logits: Tensor = self.word_output(self.dropout(outputs))
        return logits

    def first_state(self, images: int) -> State:
        zeros = self.region_positions.new_zeros(images, 1, self.word_vectors.embedding_dim)
        return (zeros,) * self.state_parts

    def forward(self, batch: Batch) -> Tensor:
        device = batch.regions.device
        longest_first = np.argsort(-batch.lengths, kind="stable")
        running = np.arange(batch.lengths.max())[:, None] < batch.lengths[longest_first]
        position, caption = running.nonzero()
        starts = (batch.lengths.cumsum() - batch.lengths)[longest_first]
        by_position = to_device(starts[caption] + position, device)

        memory = self.remember(self.standardise(batch.regions), batch.region_mask)
        memory = memory.of(to_device(batch.image_of_caption[longest_first], device))
        state, outputs = self.first_state(len(longest_first)), list[Tensor]()
        levels = None if batch.levels is None else batch.levels[by_position, None]
        embedded = self.embed_words(batch.inputs[by_position, None], levels)
        for words in torch.split(embedded, running.sum(1).tolist()):
            if len(words) < len(state[0]):
                memory = memory.of(slice(len(words)))
                state = tuple(part[: len(words)] for part in state)
            if outputs and self.training and self.own_word_rate:
                words = self._with_own_words(words, state[0], levels)
            state = self.advance(words, state, memory)
            outputs.append(state[0])
        return self.logits(torch.cat(outputs)[by_position.argsort(), 0])

    def _with_own_words(
        self, words: Tensor, previous_outputs: Tensor, levels: Tensor | None
    ) -> Tensor:
        """`levels` starts with those of the captions, in the order of `words`."""
        levels = None if levels is None else levels[: len(words)]
        with torch.no_grad():
            drawn = self.logits(previous_outputs[:, 0]).float().softmax(-1).multinomial(1)
        replaced = torch.rand(len(words), 1, 1, device=words.device) < self.own_word_rate
        return torch.where(replaced, self.embed_words(drawn, levels), words)

    def start_decoding(self, regions: Tensor, mask: Tensor | None = None) -> "RecurrentDecoder":
        return RecurrentDecoder(self, self.remember(self.standardise(regions), mask))


class RecurrentDecoder:
    def __init__(self, model: RecurrentCaptioner, memory: Memory) -> None:
        self._model = model
        self._memory = memory
        self._state = model.first_state(len(memory.summary))

    def step(self, words: Tensor) -> Tensor:
        self._state = self._model.advance(self._model.embed_words(words), self._state, self._memory)
        return self._model.logits(self._state[0])

    def keep(self, images: Tensor, parents: Tensor) -> None:
        if len(images) != len(self._memory.summary):
            self._memory = self._memory.of(images)
        self._state = tuple(part[images[:, None], parents] for part in self._state)
