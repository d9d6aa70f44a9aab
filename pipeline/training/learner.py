"""One step of learning for any model: AdamW on clipped gradients, and the weights' average."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from .distributed import replicated

Model = TypeVar("Model", bound=nn.Module)
Tensors = Mapping[str, Mapping[str, Tensor]]  # in named groups


@dataclass(frozen=True)
class Optimisation:
    max_gradient_norm: float
    beta2: float = 0.999
    weight_decay: float = 0.0  # of matrices alone
    average_decay: float = 0.0  # 0 keeps no average
    fused_clipping: bool = False  # within AdamW's own pass, which saves one over the gradients


def trainable(model: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


class Learner(Generic[Model]):
    """Trains `model`. `average` has the weights that are validated and saved.

    Frozen weights are neither copied nor saved, so a large pretrained model costs nothing here.
    """

    def __init__(self, model: Model, settings: Optimisation) -> None:
        self.model = self.average = model
        self.replica = replicated(model)  # through which a loss must be computed
        self.steps = 0
        self._settings = settings
        self._weights = trainable(model)
        if settings.average_decay:
            frozen = {id(w): w for w in model.parameters() if not w.requires_grad}
            self.average = copy.deepcopy(model, frozen)
        self.averaged_weights = trainable(self.average)
        matrices = [weight for weight in self._weights.values() if weight.dim() > 1]
        others = [weight for weight in self._weights.values() if weight.dim() <= 1]
        groups: list[dict[str, Any]] = [{"params": matrices}, {"params": others, "weight_decay": 0}]
        self._optimiser = torch.optim.AdamW(
            groups,
            betas=(0.9, settings.beta2),
            weight_decay=settings.weight_decay,
            fused=True,
        )

    def step(self, loss: Tensor, learning_rate: float) -> None:
        torch.autograd.backward(loss)
        for group in self._optimiser.param_groups:
            group["lr"] = learning_rate
        self._clip()
        self._optimiser.step()
        self._optimiser.zero_grad()
        self.steps += 1
        if self.average is not self.model:
            # A short memory at first, so that the average forgets the random initial weights.
            # AveragedModel is not used: it copies frozen weights, and each step waits for the GPU.
            decay = min(self._settings.average_decay, self.steps / (self.steps + 9))
            averages, weights = [*self.averaged_weights.values()], [*self._weights.values()]
            get_ema_multi_avg_fn(decay)(averages, weights, self.steps)  # type: ignore[no-untyped-call]

    def _clip(self) -> None:
        weights, limit = self._weights.values(), self._settings.max_gradient_norm
        if self._settings.fused_clipping:
            norm = nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
            self._optimiser.grad_scale = (norm / limit).clamp(min=1)  # type: ignore[attr-defined]
        else:
            nn.utils.clip_grad_norm_(weights, limit)

    def tensors(self) -> Tensors:
        """With `steps`, all that the learner has learnt."""
        moments = {str(n): state for n, state in self._optimiser.state_dict()["state"].items()}
        averages = {} if self.average is self.model else {"averages": self.averaged_weights}
        return {"weights": self._weights, **averages, **moments}

    def restore(self, tensors: Tensors, steps: int) -> None:
        self.steps = steps
        self.model.load_state_dict(tensors["weights"], strict=False)
        self.average.load_state_dict(tensors.get("averages", {}), strict=False)
        moments = {int(group): state for group, state in tensors.items() if group.isdigit()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
