"""One training step: the loss, AdamW on a schedule clocked in steps, and the weight average."""

import copy
import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from ..distributed import mean_over_ranks, replicated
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
        self._replica = replicated(model)
        self._weights: dict[str, Tensor] = dict(model.named_parameters())
        self._averages: dict[str, Tensor] = dict(self.average.named_parameters())
        self._means = {name: torch.zeros_like(w) for name, w in self._weights.items()}
        self._squares = {name: torch.zeros_like(w) for name, w in self._weights.items()}

    def tensors(self) -> dict[str, dict[str, Tensor]]:
        """With `steps`, all that the learner has learnt."""
        moments = {"means": self._means, "squares": self._squares}
        return {"weights": self._weights, "averages": self._averages, **moments}

    @torch.no_grad()
    def restore(self, tensors: Mapping[str, Mapping[str, Tensor]], steps: int) -> None:
        self.steps = steps
        for group, own in self.tensors().items():
            for name, tensor in own.items():
                tensor.copy_(tensors[group][name])

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and return its loss per token."""
        self.model.own_word_rate = own_word_rate_at(self.steps + 1, self._settings)
        loss = self.backpropagate(batch)
        self._update()
        self.model.zero_grad()
        return loss

    def backpropagate(self, batch: Batch) -> Tensor:
        with mixed_precision(batch.regions.device):
            logits = self._replica(batch)
        loss = batch.weight * functional.cross_entropy(
            logits.float(), batch.targets, label_smoothing=self._settings.label_smoothing
        )
        torch.autograd.backward(loss)
        return mean_over_ranks(loss.detach())

    @torch.no_grad()
    def _update(self) -> None:
        # The function, since the optimiser class imports torch's compiler, which takes seconds.
        settings = self._settings
        gradients = {name: w.grad for name, w in self._weights.items() if w.grad is not None}
        norm = torch.nn.utils.get_total_norm(gradients.values())
        for decays in (True, False):
            names = [name for name, own in gradients.items() if (own.dim() > 1) == decays]
            adamw(
                params=[self._weights[name] for name in names],
                grads=[gradients[name] for name in names],
                exp_avgs=[self._means[name] for name in names],
                exp_avg_sqs=[self._squares[name] for name in names],
                max_exp_avg_sqs=[],
                state_steps=list(norm.new_full((len(names),), self.steps)),
                fused=True,
                grad_scale=(norm / settings.max_gradient_norm).clamp(min=1),  # clips in that pass
                amsgrad=False,
                beta1=0.9,
                beta2=settings.adam_beta2,
                lr=learning_rate_at(self.steps + 1, settings),
                weight_decay=settings.weight_decay if decays else 0,
                eps=1e-8,
                maximize=False,
            )
        self.steps += 1

        # The average starts with a short memory, so that it forgets the random initial weights.
        decay = min(settings.average_decay, self.steps / (self.steps + 9))
        torch._foreach_lerp_([*self._averages.values()], [*self._weights.values()], 1 - decay)
