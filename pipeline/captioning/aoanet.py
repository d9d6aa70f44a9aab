"""AoANet (Huang et al., 2019): attention whose result passes a gate, in a refiner and an LSTM."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..training.layers import Dropout
from .attention import attend, by_head, mean_region
from .captioner import Sizes
from .hyperparameters import ModelSettings
from .recurrent import BeamLstmCell, Memory, RecurrentCaptioner, State

# The refiner's two rates, as shares of `model.dropout`: the original's 0.3 and 0.1 beside its 0.5.
GATE_DROPOUT = 0.6
BRANCH_DROPOUT = 0.2


class Gate(nn.Linear):
    """Attention on attention: the query decides how much of what was found is of use."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * width, 2 * width)

    def forward(self, input: Tensor) -> Tensor:
        return functional.glu(super().forward(input))


class RefinerLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.heads = settings.heads
        self.norm = nn.LayerNorm(settings.width)
        self.query_key_value = nn.Linear(settings.width, 3 * settings.width)
        self.gate_dropout = Dropout(GATE_DROPOUT * settings.dropout)
        self.gate = Gate(settings.width)
        self.branch_dropout = Dropout(BRANCH_DROPOUT * settings.dropout)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        normalised = self.norm(x)
        queries, keys, values = self.query_key_value(normalised).chunk(3, -1)
        found = attend(queries, by_head(keys, self.heads), by_head(values, self.heads), mask)
        gated = self.gate(self.gate_dropout(torch.cat([found, normalised], -1)))
        branch: Tensor = self.branch_dropout(gated)
        return x + branch


class AoaCaptioner(RecurrentCaptioner):
    state_parts = 3

    def __init__(self, settings: ModelSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        width = settings.width
        self.heads = settings.heads
        self.refiner = nn.ModuleList(RefinerLayer(settings) for _ in range(settings.encoder_layers))
        self.refiner_norm = nn.LayerNorm(width)
        self.key_value = nn.Linear(width, 2 * width)
        self.lstm = BeamLstmCell(2 * width, width)
        self.query_norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.gate = Gate(width)

    def remember(self, regions: Tensor, mask: Tensor | None) -> Memory:
        x = self.embed_regions(regions)
        for layer in self.refiner:
            x = layer(x, mask)
        refined = self.refiner_norm(x)
        parts = self.key_value(refined).chunk(2, -1)
        keys, values = (by_head(part, self.heads).contiguous() for part in parts)
        return Memory(mean_region(refined, mask), keys, values, mask)

    def advance(self, words: Tensor, state: State, memory: Memory) -> State:
        context, hidden, cell = state
        inputs = [words, memory.summary + self.dropout(context)]
        hidden, cell = self.lstm.advance(inputs, hidden, cell)
        queries = self.query(self.query_norm(hidden))
        found = attend(queries, memory.keys, memory.values, memory.mask)
        return self.gate(torch.cat([found, hidden], -1)), hidden, cell
