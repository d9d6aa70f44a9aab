"""Top-down attention (Anderson et al., 2018): one LSTM chooses where to look, another speaks."""

import math

from torch import Tensor, nn

from .attention import mean_region
from .captioner import Sizes
from .hyperparameters import ModelSettings
from .recurrent import BeamLstmCell, Memory, RecurrentCaptioner, State


class TopDownCaptioner(RecurrentCaptioner):
    state_parts = 4

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        width = settings.width
        self.summary_projection = nn.Linear(sizes.feature_width, width)
        self.attention_lstm = BeamLstmCell(3 * width, width)
        self.key = nn.Linear(width, settings.attention_width)
        self.query = nn.Linear(width, settings.attention_width, bias=False)
        self.relevance = nn.Linear(settings.attention_width, 1, bias=False)
        self.language_lstm = BeamLstmCell(2 * width, width)

    def remember(self, regions: Tensor, mask: Tensor | None) -> Memory:
        summary = self.dropout(self.summary_projection(mean_region(regions, mask)).relu())
        values = self.embed_regions(regions)
        return Memory(summary, self.key(values), values, mask)

    def advance(self, words: Tensor, state: State, memory: Memory) -> State:
        speaking, speaking_cell, looking, looking_cell = state
        inputs = [speaking, memory.summary.expand_as(words), words]
        looking, looking_cell = self.attention_lstm.advance(inputs, looking, looking_cell)

        matches = (memory.keys[:, None] + self.query(looking)[:, :, None]).tanh()
        relevance = self.relevance(matches).squeeze(-1)  # (images, beams, regions)
        if memory.mask is not None:
            relevance = relevance.where(memory.mask[:, None], -math.inf)
        seen = relevance.softmax(-1) @ memory.values

        spoken = self.language_lstm.advance([seen, looking], speaking, speaking_cell)
        return *spoken, looking, looking_cell
