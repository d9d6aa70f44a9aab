"""Layers that captioners and retrieval share."""

import torch
from torch import Tensor, nn

LEVELS = 2**16  # the rate is rounded down to a multiple of 1 / LEVELS
SMALLEST_DEVIATION = 1e-2  # so that a channel that is constant in training cannot blow up later


def mean_and_deviation(features: Tensor) -> tuple[Tensor, Tensor]:
    """To standardise by. A frozen encoder's channels differ widely in scale."""
    deviation, mean = torch.std_mean(features, dim=0, correction=0)
    return mean, deviation.clamp(min=SMALLEST_DEVIATION)


class Dropout(nn.Dropout):
    """Decides four elements with each random number.

    On a CPU torch draws one number for each element, on one core: a tenth of a training step.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        dropped = int(self.p * LEVELS)
        kept = (draws >= dropped - LEVELS // 2).to(input.dtype)
        return input * kept * (LEVELS / (LEVELS - dropped))
