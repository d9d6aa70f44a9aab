"""Fine-tune a pretrained captioner with LoRA, under any method's plan."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor, nn

from ..core.hardware import make_repeatable, to_device
from ..core.processes import rank
from ..core.progress import tell
from ..curriculum.plan import Plan
from ..encoders.cached_vlm import CachedVlm
from ..encoders.features import ImageFeatures
from ..evaluation.references import References
from ..training.checkpoint import Checkpoint
from ..training.learner import accumulated
from ..training.loop import TrainingLoop
from .examples import Examples, Pass
from .hyperparameters import PretrainedSettings, TrainSettings
from .model_folder import pretrained_captioner
from .pretrained import PretrainedCaptioner
from .rounds import Rounds, rounds_of
from .task import Captioning, own_share, parts_of, validation_cider


class Passes(NamedTuple):
    passes: Iterable[Pass]
    weight: float  # of each token's loss


def accumulated_loss(model: nn.Module, batch: Passes, label_smoothing: float = 0.0) -> Tensor:
    def loss_of(one_pass: Pass) -> Tensor:
        losses: Tensor = model(one_pass, label_smoothing)
        if one_pass.weights is not None:
            losses = losses * to_device(one_pass.weights, losses.device)
        return losses.sum() * batch.weight

    return accumulated(loss_of, batch.passes)


class FineTuning(Captioning[nn.Module, np.ndarray]):
    name = "Fine-tuning"

    def __init__(
        self,
        model: nn.Module,
        examples: Examples,
        rounds: Rounds,
        validate: Callable[[nn.Module], list[float]],
        settings: TrainSettings,
        seed: int,
    ) -> None:
        super().__init__(model, rounds, validate, settings, seed)
        self._examples = examples

    def batches(self, plan: Sequence[np.ndarray]) -> Iterable[np.ndarray]:
        return plan

    def loss(self, model: nn.Module, batch: np.ndarray, step: int) -> tuple[Tensor, Tensor]:
        tokens = self._examples.tokens_of_pair
        own, weight = own_share(batch, tokens)
        passes = chain.from_iterable(map(self._examples.passes, parts_of(own, self.at_once)))
        weighted = Passes(passes, weight / int(tokens[own].sum()))
        loss = accumulated_loss(model, weighted, self._settings.label_smoothing)
        return loss, loss


def fine_tune(
    plan: Plan,
    features: ImageFeatures,
    validation: References,
    model: PretrainedSettings,
    settings: TrainSettings,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> tuple[PretrainedCaptioner, pd.DataFrame]:
    """The model with its adapter, and its curve of greedy validation CIDEr."""
    captioner = pretrained_captioner(CachedVlm.as_recorded(features.token_recipe), model)
    make_repeatable(seed)
    captioner.add_adapter()
    captioner.is_quiet = True
    examples = captioner.examples(plan.pairs, features)
    if examples.cut and rank() == 0:
        tell(
            f"{examples.cut} training caption(s) are cut to model.max_tokens ({model.max_tokens})."
        )

    def validate(candidate: nn.Module) -> list[float]:
        captioner.writer = candidate
        return validation_cider(validation, lambda images: captioner.caption(features, images, 1))

    rounds = rounds_of(plan, settings, seed)
    task = FineTuning(captioner.writer, examples, rounds, validate, settings, seed)
    captioner.writer, curve = TrainingLoop(task, checkpoint).run()
    return captioner, curve
