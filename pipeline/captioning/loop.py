"""The training loop: rounds of steps, each followed by a validation that the pacing rule hears.

A round's batches follow from the generator's state at its start, and a step's dropout from its
number. So a checkpoint between any two steps goes on exactly as an unbroken run would.
"""

import copy
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..compute import rank
from ..curriculum.pacing import Pacing
from ..errors import InputError
from ..hardware import best_device, reseed
from ..progress import progress_bar, tell
from ..resumption import Checkpoint, Snapshot
from .captioner import Captioner
from .optimisation import Learner
from .settings import TrainSettings
from .training_set import TrainingSet


class TrainingLoop:
    def __init__(
        self,
        model: Captioner,
        training_set: TrainingSet,
        pacing: Pacing,
        validate: Callable[[Captioner], float],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self._learner = Learner(model, settings)
        self._training_set = training_set
        self._pacing = pacing
        self._validate = validate
        self._settings = settings
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._rng_before_round = self._rng.bit_generator.state
        self._round_loss = torch.zeros((), device=best_device())  # summed without waiting for it
        self._curve: list[dict[str, Any]] = []
        self._best = copy.deepcopy(self._learner.average)
        self._started = time.perf_counter()

    def run(self, checkpoint: Checkpoint | None = None) -> tuple[Captioner, pd.DataFrame]:
        """The best weights, and the validation curve."""
        if checkpoint and (snapshot := checkpoint.load()):
            self._restore(snapshot)
        learner, pacing, cap = self._learner, self._pacing, self._settings.max_steps
        with progress_bar("Training (time left is to the step cap)", cap, "step") as bar:
            bar.update(learner.steps)
            while not pacing.finished and self._round_start() < cap:
                active = pacing.active_pairs()
                plan = self._plan_round(active)[learner.steps - self._round_start() :]
                for batch in self._training_set.batches(plan, best_device()):
                    reseed(self._seed, learner.steps, rank())
                    self._round_loss += learner.step(batch)
                    bar.update()
                    if checkpoint and checkpoint.is_due():
                        checkpoint.save(self._snapshot())
                self._end_round(len(active))
                scores = f"CIDEr {self._curve[-1]['CIDEr']:.1f} (best {self._best_score():.1f})"
                bar.set_postfix_str(f"buckets {pacing.phase}/{pacing.phases}, {scores}", False)
            bar.total = learner.steps

        if pacing.phase < pacing.phases and rank() == 0:
            tell(
                f"Warning: train.max_steps ({cap}) came before the last merge, so only "
                f"{pacing.phase} of {pacing.phases} buckets were trained on. "
                f"Raise it, or lower {pacing.slowed_by}."
            )
        return self._best, pd.DataFrame(self._curve)

    def _round_start(self) -> int:
        return int(self._curve[-1]["step"]) if self._curve else 0

    def _best_score(self) -> float:
        return max((float(row["CIDEr"]) for row in self._curve), default=-math.inf)

    def _plan_round(self, active: np.ndarray) -> list[np.ndarray]:
        self._rng_before_round = self._rng.bit_generator.state
        plan: list[np.ndarray] = []
        while len(plan) < self._settings.min_steps_per_validation:
            plan += self._training_set.epoch(active, self._settings.batch_pairs, self._rng)
        last_step = min(self._settings.max_steps, self._pacing.next_merge())
        return plan[: int(last_step) - self._round_start()]

    def _end_round(self, active_pairs: int) -> None:
        steps, pacing, phase = self._learner.steps, self._pacing, self._pacing.phase
        loss = self._round_loss.item() / (steps - self._round_start())
        self._round_loss.zero_()
        if not math.isfinite(loss):
            raise InputError(f"The loss is {loss} by step {steps}. Lower train.learning_rate.")
        score = self._validate(self._learner.average)
        if score > self._best_score():
            self._best.load_state_dict(self._learner.average.state_dict())
        if steps < self._settings.max_steps:  # at the cap, a merge would train nothing
            pacing.report(score, steps)
        self._curve.append(
            {
                "step": steps,
                "seconds": time.perf_counter() - self._started,
                "phase": phase,
                "phases": pacing.phases,
                "active_pairs": active_pairs,
                "loss": loss,
                "CIDEr": score,
                "merged": pacing.phase > phase,
            }
        )

    def _snapshot(self) -> Snapshot:
        values = {
            "steps": self._learner.steps,
            "seconds": time.perf_counter() - self._started,
            "rng": self._rng_before_round,
            "round_loss": self._round_loss.item(),
            "pacing": self._pacing.state(),
            "curve": self._curve,
        }
        return Snapshot({**self._learner.tensors(), "best": self._best.state_dict()}, values)

    def _restore(self, snapshot: Snapshot) -> None:
        tensors, values = snapshot
        self._learner.restore(tensors, values["steps"])
        self._best.load_state_dict(tensors["best"])
        self._started -= values["seconds"]
        self._rng.bit_generator.state = values["rng"]
        self._round_loss.fill_(values["round_loss"])
        self._pacing.restore(values["pacing"])
        self._curve = values["curve"]
        if rank() == 0:
            tell(f"Going on from the checkpoint at step {values['steps']}.")
