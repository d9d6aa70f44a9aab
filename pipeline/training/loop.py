"""The one training loop: rounds of steps, each followed by a validation. A task says what they are.

A checkpoint holds the task's state from the start of the round, from which the round is planned
again, and torch's random state. So a run goes on between any two steps as an unbroken one would.
"""

import math
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..core.device_memory import Halving
from ..core.errors import InputError
from ..core.hardware import best_device, keep_freed_memory, random_state, set_random_state
from ..core.processes import rank
from ..core.progress import progress_bar, tell
from .checkpoint import Checkpoint, Snapshot
from .distributed import mean_over_ranks
from .learner import Learner, Model, Optimisation

Batch = TypeVar("Batch")


class Round(NamedTuple):
    step: int  # at its end
    seconds: float  # since training began, validations included
    loss: float  # the mean of its steps
    score: float  # on validation; high is good


class Task(ABC, Generic[Model, Batch]):
    """What is learnt from which pairs, and when to stop."""

    model: Model
    optimisation: Optimisation
    most_steps: int
    keeps_best = True  # by validation, or else the last weights
    name: str  # for the progress bar
    score_name: str  # the curve's column that holds the validation score
    learning_rate_key: str  # in params.yaml
    # Where the memory runs out, the loop lowers `at_once`, and `loss` then takes a batch in parts
    # of so many items. A task whose loss is no sum over items names none.
    item: str | None = None
    at_once = sys.maxsize

    @abstractmethod
    def plan(self, step: int) -> Sequence[np.ndarray]:
        """The pairs of each batch of the round that follows `step`. None at all ends training."""

    @abstractmethod
    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[Batch]: ...

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        """What step `step`, counted from 1, minimises, and the loss that the curve shows."""

    @abstractmethod
    def learning_rate(self, step: int) -> float: ...

    @abstractmethod
    def validate(self, model: Model) -> float: ...

    @abstractmethod
    def end_round(self, ended: Round) -> dict[str, Any]:
        """Hear how the round went, and return its row of the curve."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Plain values, taken between rounds."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any]) -> None: ...


class TrainingLoop(Generic[Model, Batch]):
    def __init__(self, task: Task[Model, Batch], checkpoint: Checkpoint | None = None) -> None:
        self._task, self._checkpoint = task, checkpoint
        self._learner = Learner(task.model, task.optimisation)
        self._halving = Halving(task.item or "batch")
        self._curve: list[dict[str, Any]] = []
        self._best: Mapping[str, Tensor] = {}
        self._round_start, self._task_at_round_start = 0, task.state()
        self._round_loss = torch.zeros((), device=best_device())  # summed without waiting for it
        self._started = time.perf_counter()

    def run(self) -> tuple[Model, pd.DataFrame]:
        """The model with the weights that are kept, and the validation curve."""
        keep_freed_memory()
        task, learner, checkpoint = self._task, self._learner, self._checkpoint
        snapshot = checkpoint.load() if checkpoint else None
        if snapshot:
            self._restore(snapshot)
        with progress_bar(task.name, task.most_steps, "step") as bar:
            bar.update(learner.steps)
            while len(plan := task.plan(self._round_start)):
                if snapshot and learner.steps > self._round_start:
                    set_random_state(snapshot.tensors["random"])
                task.model.train()
                left = plan[learner.steps - self._round_start :]
                for items, batch in zip(left, task.batches(left), strict=True):
                    self._step(batch, len(items) if task.item else 1)
                    bar.update()
                    if checkpoint and checkpoint.is_due():
                        checkpoint.save(self._snapshot())
                self._end_round()
                scores = f"{self._curve[-1][task.score_name]:.1f} (best {self._best_score():.1f})"
                bar.set_postfix_str(f"{task.score_name} {scores}", refresh=False)
            bar.total = learner.steps
        if checkpoint and rank() == 0:  # the stage may be stopped in a further training
            checkpoint.save(self._snapshot())
        learner.average.load_state_dict(self._best, strict=False)
        return learner.average.eval(), pd.DataFrame(self._curve)

    def _step(self, batch: Batch, size: int) -> None:
        task, learner, step = self._task, self._learner, self._learner.steps + 1

        def differentiate(at_once: int) -> Tensor:
            task.at_once = at_once
            try:
                objective, loss = task.loss(task.model, batch, step)
                torch.autograd.backward(objective)
            except BaseException:
                task.model.zero_grad()  # so that the next attempt starts afresh
                raise
            return loss.detach()

        loss = self._halving.attempt(differentiate, size)
        learner.follow_gradients(task.learning_rate(step))
        self._round_loss += mean_over_ranks(loss)

    def _best_score(self) -> float:
        return max((float(row[self._task.score_name]) for row in self._curve), default=-math.inf)

    def _end_round(self) -> None:
        task, learner, step = self._task, self._learner, self._learner.steps
        loss = self._round_loss.item() / (step - self._round_start)
        self._round_loss.zero_()
        if not math.isfinite(loss):
            raise InputError(f"The loss is {loss} by step {step}. Lower {task.learning_rate_key}.")
        score = task.validate(learner.average.eval())
        if task.keeps_best and score > self._best_score():
            self._best = {name: w.detach().clone() for name, w in learner.averaged_weights.items()}
        seconds = time.perf_counter() - self._started
        self._curve.append(task.end_round(Round(step, seconds, loss, score)))
        self._round_start, self._task_at_round_start = step, task.state()

    def _snapshot(self) -> Snapshot:
        values = {
            "steps": self._learner.steps,
            "seconds": time.perf_counter() - self._started,
            "round_start": self._round_start,
            "round_loss": self._round_loss.item(),
            "task": self._task_at_round_start,
            "curve": self._curve,
        }
        tensors = {**self._learner.tensors(), "best": self._best, "random": random_state()}
        return Snapshot(tensors, values)

    def _restore(self, snapshot: Snapshot) -> None:
        tensors, values = snapshot
        self._learner.restore(tensors, values["steps"])
        self._best = tensors.get("best", {})
        self._started -= values["seconds"]
        self._round_start, self._task_at_round_start = values["round_start"], values["task"]
        self._round_loss.fill_(values["round_loss"])
        self._task.restore(values["task"])
        self._curve = values["curve"]
        if rank() == 0:
            tell(f"Going on from the checkpoint at step {values['steps']}.")
