"""One training step: the loss, AdamW on a schedule clocked in steps, and the weight average."""

import copy
import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..hardware import mixed_precision
from .batch import Batch
from .captioner import Captioner
from .settings import TrainSettings

SCHEDULED_SAMPLING_RISE = 0.05


def learning_rate_at(step: int, settings: TrainSettings) -> float:
    """A linear warm-up to the peak, then a fall that does not depend on when training ends."""
    progress = step / settings.warmup_steps
    if settings.schedule == "step-decay":
        fall = settings.decay_factor ** ((step - 1) // settings.decay_every)
    else:
        fall = 1 / math.sqrt(progress)
    return settings.learning_rate * min(progress, fall)


def own_word_rate_at(step: int, settings: TrainSettings) -> float:
    rises = (step - 1) // settings.scheduled_sampling_every
    return min(rises * SCHEDULED_SAMPLING_RISE, settings.scheduled_sampling_max)


class Learner:
    """Trains `model`, and keeps in `average` the weights that are validated and saved."""

    def __init__(self, model: Captioner, settings: TrainSettings) -> None:
        self.model = model.train()
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        self.steps = 0
        self._settings = settings
        self._weights = list(model.parameters())
        self._averages = list(self.average.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in self._weights if weight.dim() > 1]},
            {
                "params": [weight for weight in self._weights if weight.dim() == 1],
                "weight_decay": 0,
            },
        ]
        self._optimiser = torch.optim.AdamW(
            groups, betas=(0.9, settings.adam_beta2), weight_decay=settings.weight_decay, fused=True
        )

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and return its loss per token."""
        self.steps += 1
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate_at(self.steps, self._settings)
        self.model.own_word_rate = own_word_rate_at(self.steps, self._settings)
        with mixed_precision(batch.regions.device):
            logits = self.model(batch)
        loss = functional.cross_entropy(
            logits.float(), batch.targets, label_smoothing=self._settings.label_smoothing
        )
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._weights, self._settings.max_gradient_norm)
        self._optimiser.step()
        self._optimiser.zero_grad()

        # The average starts with a short memory, so that it forgets the random initial weights.
        decay = min(self._settings.average_decay, self.steps / (self.steps + 9))
        with torch.no_grad():
            for average, weight in zip(self._averages, self._weights, strict=True):
                average.lerp_(weight, 1 - decay)
        return loss.detach()
