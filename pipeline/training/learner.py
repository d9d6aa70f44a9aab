"""One step of learning for any model: AdamW on clipped gradients, and the weights' average."""

import copy
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.swa_utils import get_ema_multi_avg_fn

from .distributed import average_gradients, copy_the_first_rank

Model = TypeVar("Model", bound=nn.Module)
Part = TypeVar("Part")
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


def accumulated(loss_of: Callable[[Part], Tensor], parts: Iterable[Part]) -> Tensor:
    """The parts' summed loss. All but the last are already differentiated, which bounds memory."""
    parts = iter(parts)  # one at a time, since each may hold a photo's pixels
    last, done = next(parts), list[Tensor]()
    for following in parts:
        torch.autograd.backward(loss := loss_of(last))
        done.append(loss.detach())
        last = following
    return sum(done) + loss_of(last) if done else loss_of(last)


class Learner(Generic[Model]):
    """Trains `model`. `average` has the weights that are validated and saved.

    Frozen weights are neither copied nor saved, so a large pretrained model costs nothing here.
    """

    def __init__(self, model: Model, settings: Optimisation) -> None:
        self.model = self.average = model
        self.steps = 0
        self._settings = settings
        self._weights = trainable(model)
        copy_the_first_rank(self._weights.values())
        if settings.average_decay:
            frozen = {id(w): w for w in model.parameters() if not w.requires_grad}
            self.average = copy.deepcopy(model, frozen)
        self.averaged_weights = trainable(self.average)
        self._moments: dict[str, dict[str, Tensor]] = {"step": {}, "mean": {}, "square": {}}

    def follow_gradients(self, learning_rate: float) -> None:
        average_gradients(self._weights.values())
        grad_scale = self._clip()
        moved = {name: w for name, w in self._weights.items() if w.grad is not None}
        for is_matrix, decay in ((True, self._settings.weight_decay), (False, 0.0)):
            group = {name: w for name, w in moved.items() if (w.dim() > 1) == is_matrix}
            self._update(group, learning_rate, decay, grad_scale)
        self.model.zero_grad()
        self.steps += 1
        if self.average is not self.model:
            # A short memory at first, so that the average forgets the random initial weights.
            # AveragedModel is not used: it copies frozen weights, and each step waits for the GPU.
            decay = min(self._settings.average_decay, self.steps / (self.steps + 9))
            averages, weights = [*self.averaged_weights.values()], [*self._weights.values()]
            get_ema_multi_avg_fn(decay)(averages, weights, self.steps)  # type: ignore[no-untyped-call]

    def _clip(self) -> Tensor | None:
        """Or else returns what AdamW must divide the gradients by."""
        weights, limit = self._weights.values(), self._settings.max_gradient_norm
        # On mps, AdamW of PyTorch 2.12 silently ignores the divisor.
        if not self._settings.fused_clipping or next(iter(weights)).is_mps:
            nn.utils.clip_grad_norm_(weights, limit)
            return None
        norm = nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
        return (norm / limit).clamp(min=1)

    @torch.no_grad()
    def _update(
        self, weights: Mapping[str, Tensor], rate: float, decay: float, grad_scale: Tensor | None
    ) -> None:
        """Through torch's function: its AdamW class imports the compiler, which takes a second."""
        steps, means, squares = self._moments.values()
        for name in (name for name in weights if name not in steps):
            steps[name] = torch.zeros((), device=weights[name].device)
            means[name], squares[name] = (torch.zeros_like(weights[name]) for _ in range(2))
        adamw(
            params=list(weights.values()),
            grads=[w.grad for w in weights.values() if w.grad is not None],
            exp_avgs=[means[name] for name in weights],
            exp_avg_sqs=[squares[name] for name in weights],
            max_exp_avg_sqs=[],
            state_steps=[steps[name] for name in weights],
            fused=True,
            grad_scale=grad_scale,
            amsgrad=False,
            beta1=0.9,
            beta2=self._settings.beta2,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )

    def tensors(self) -> Tensors:
        """With `steps`, all that the learner has learnt."""
        averages = {} if self.average is self.model else {"averages": self.averaged_weights}
        return {"weights": self._weights, **averages, **self._moments}

    def restore(self, tensors: Tensors, steps: int) -> None:
        self.steps = steps
        self.model.load_state_dict(tensors["weights"], strict=False)
        self.average.load_state_dict(tensors.get("averages", {}), strict=False)
        for kind, own in self._moments.items():
            own |= {n: t.to(self._weights[n].device) for n, t in tensors.get(kind, {}).items()}
