"""What the training of any captioner shares: its optimiser, its validation and its curve."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from ..core.processes import rank, world_size
from ..evaluation.references import References
from ..training.distributed import gathered
from ..training.learner import Model, Optimisation
from ..training.loop import Batch, Round, Task
from .hyperparameters import TrainSettings
from .rounds import Rounds


def optimisation_of(settings: TrainSettings) -> Optimisation:
    return Optimisation(
        settings.max_gradient_norm,
        settings.adam_beta2,
        settings.weight_decay,
        settings.average_decay,
        fused_clipping=True,
    )


def validation_cider(
    validation: References, caption: Callable[[list[str]], dict[str, str]]
) -> list[float]:
    """Of each photo. Each rank captions its share. All get the same, and so merge alike."""
    images = validation.images[rank() :: world_size()]
    parts = gathered(caption(images) if images else {})
    captions = {image: text for part in parts for image, text in part.items()}
    return gathered(validation.cider_by_image(captions))[0]


def own_share(pairs: np.ndarray, tokens_of_pair: np.ndarray) -> tuple[np.ndarray, float]:
    """This rank's part of a batch, and the weight that makes the ranks' mean loss the batch's."""
    own = np.array_split(pairs, world_size())[rank()]
    weight = world_size() * int(tokens_of_pair[own].sum()) / int(tokens_of_pair[pairs].sum())
    # A rank with no pair must still join the exchange of gradients.
    return own if len(own) else pairs[:1], weight


def parts_of(items: np.ndarray, size: int) -> list[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


class Captioning(Task[Model, Batch]):
    name = "Training"
    score_name = "CIDEr"
    learning_rate_key = "train.learning_rate"
    item = "pair"

    def __init__(
        self,
        model: Model,
        rounds: Rounds,
        validate: Callable[[Model], list[float]],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        self.model, self.optimisation = model, optimisation_of(settings)
        self.most_steps, self.keeps_best = settings.steps, settings.keeps_best
        self._rounds, self._validate = rounds, validate
        self._settings, self._seed = settings, seed

    def plan(self, step: int) -> Sequence[np.ndarray]:
        return self._rounds.after(step)

    def learning_rate(self, step: int) -> float:
        return self._rounds.learning_rate(step)

    def validate(self, model: Model) -> float:
        self._by_photo = self._validate(model)
        return fmean(self._by_photo)

    def end_round(self, ended: Round) -> dict[str, Any]:
        row = self._rounds.end(ended.step, ended.score)
        merged = row.pop("merged")
        clocks = {"step": ended.step, "seconds": ended.seconds}
        scores = {"loss": ended.loss, "CIDEr": ended.score}
        return clocks | row | scores | {"merged": merged, "by_photo": self._by_photo}

    def state(self) -> dict[str, Any]:
        return self._rounds.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self._rounds.restore(state)
