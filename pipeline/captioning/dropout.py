"""Dropout that decides four elements with each random number.

On a CPU torch draws one number for each element, on one core: a tenth of a training step.
"""

import torch
from torch import Tensor, nn

LEVELS = 2**16  # the rate is rounded down to a multiple of 1 / LEVELS


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        dropped = int(self.p * LEVELS)
        kept = (draws >= dropped - LEVELS // 2).to(input.dtype)
        return input * kept * (LEVELS / (LEVELS - dropped))
