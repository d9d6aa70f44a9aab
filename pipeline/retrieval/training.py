"""Train VSE++, and keep the epoch with the best sum of the six validation recalls."""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..captioning.settings import VocabularySettings
from ..captioning.vocabulary import Vocabulary
from ..errors import InputError
from ..hardware import (
    best_device,
    keep_freed_memory,
    make_repeatable,
    mixed_precision,
    reseed,
    to_device,
)
from ..progress import progress_bar, tell
from ..resumption import Checkpoint, Snapshot
from .collection import Collection
from .model import Standardised, Vse, hinge_loss, pack
from .ranks import ranks_of, recall_sum
from .retriever import Retriever, by_direction
from .settings import VseSettings, VseTrainSettings

LEARNING_RATE_DECAY = 0.1


def new_retriever(
    training: Collection,
    settings: VseSettings,
    feature_recipe: dict[str, Any],
    vgg_fc7: dict[str, Tensor] | None = None,
) -> Retriever:
    counting = VocabularySettings(min_count=settings.min_count, max_words=settings.max_words)
    vocabulary = Vocabulary.count(training.captions, counting, "retrieval.model.min_count")
    model = Vse(settings, len(vocabulary), training.vectors.shape[1], vgg=vgg_fc7 is not None)
    if isinstance(model.image_input, Standardised):
        model.image_input.measure(torch.as_tensor(training.vectors))
    elif vgg_fc7:
        model.image_input.fc7.load_state_dict(vgg_fc7)
    return Retriever(model.to(best_device()), settings, vocabulary, feature_recipe)


def validation_score(retriever: Retriever, validation: Collection) -> float:
    return sum(
        recall_sum(ranks_of(queries @ targets.T, *validation.owners(direction)))
        for direction, (queries, targets) in by_direction(retriever.embed(validation)).items()
    )


def epoch_batches(
    pairs: int, settings: VseTrainSettings, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Whole passes over the pairs: one, or more where one is too few steps to learn from."""
    batches = math.ceil(pairs / settings.batch_pairs)
    for _ in range(math.ceil(settings.min_steps_per_epoch / batches)):
        yield from np.array_split(rng.permutation(pairs), batches)


def fit(
    retriever: Retriever,
    training: Collection,
    validation: Collection,
    settings: VseTrainSettings,
    checkpoint: Checkpoint | None = None,
) -> pd.DataFrame:
    """Leaves the best weights in `retriever`, and returns the validation curve."""
    keep_freed_memory()
    make_repeatable(settings.seed)
    model, device = retriever.model, retriever.model.device
    words = retriever.words(training.captions)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, settings.learning_rate, fused=True)

    def step(pairs: np.ndarray, hardest: bool) -> Tensor:
        owners = training.photo_of_caption[pairs]
        with mixed_precision(device):
            photos = model.embed_photos(to_device(training.vectors[owners], device))
            captions = model.embed_captions(pack([words[pair] for pair in pairs], device))
        related = to_device(owners[:, None] == owners, device)
        loss = hinge_loss(photos.float() @ captions.float().T, related, settings.margin, hardest)
        # VSE++ sums over the batch, and its limit on the gradient's norm is for that sum.
        torch.autograd.backward(loss * len(pairs))
        torch.nn.utils.clip_grad_norm_(weights, settings.max_gradient_norm)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    curve: list[dict[str, float]] = []
    best: Mapping[str, Tensor] = model.state_dict()
    if checkpoint and (snapshot := checkpoint.load()):
        best, curve = _restore(snapshot, model, optimiser)
    best_score = max((row["recall_sum"] for row in curve), default=-math.inf)
    started = time.perf_counter() - (curve[-1]["seconds"] if curve else 0)
    with progress_bar("Training VSE++", settings.epochs, "epoch") as bar:
        bar.update(len(curve))
        for epoch in range(len(curve) + 1, settings.epochs + 1):
            reseed(settings.seed, epoch)  # so that an epoch does not depend on where the run began
            rng = np.random.default_rng([settings.seed, epoch])
            decay = LEARNING_RATE_DECAY if epoch > settings.decay_epoch else 1
            optimiser.param_groups[0]["lr"] = settings.learning_rate * decay
            model.train()  # validation turns dropout off
            hardest = epoch > settings.summed_epochs  # from random weights, it can collapse
            losses = [step(pairs, hardest) for pairs in epoch_batches(len(words), settings, rng)]
            if not math.isfinite(loss := torch.stack(losses).mean().item()):
                raise InputError(
                    f"The loss is {loss} in epoch {epoch}. Lower retrieval.train.learning_rate."
                )
            score = validation_score(retriever, validation)
            if score > best_score:
                best, best_score = copy.deepcopy(model.state_dict()), score
            seconds = time.perf_counter() - started
            curve.append({"epoch": epoch, "seconds": seconds, "loss": loss, "recall_sum": score})
            bar.set_postfix_str(
                f"sum of recalls {score:.1f} (best {best_score:.1f})", refresh=False
            )
            bar.update()
            if checkpoint and (checkpoint.is_due() or epoch == settings.epochs):
                checkpoint.save(_snapshot(model, optimiser, best, curve))
    model.load_state_dict(best)
    return pd.DataFrame(curve)


def _snapshot(
    model: Vse,
    optimiser: torch.optim.Adam,
    best: Mapping[str, Tensor],
    curve: list[dict[str, float]],
) -> Snapshot:
    moments = {str(number): state for number, state in optimiser.state_dict()["state"].items()}
    return Snapshot({"weights": model.state_dict(), "best": best, **moments}, {"curve": curve})


def _restore(
    snapshot: Snapshot, model: Vse, optimiser: torch.optim.Adam
) -> tuple[Mapping[str, Tensor], list[dict[str, float]]]:
    """Returns the best weights and the curve so far."""
    model.load_state_dict(snapshot.tensors["weights"])
    moments = {int(group): state for group, state in snapshot.tensors.items() if group.isdigit()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    tell(f"Going on from the checkpoint at epoch {len(snapshot.values['curve'])}.")
    return snapshot.tensors["best"], snapshot.values["curve"]
