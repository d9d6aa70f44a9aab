"""Train VSE++, and keep the epoch with the best sum of the six validation recalls."""

import copy
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..captioning.settings import VocabularySettings
from ..captioning.vocabulary import Vocabulary
from ..errors import InputError
from ..hardware import best_device, keep_freed_memory, make_repeatable, mixed_precision
from ..progress import progress_bar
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
    retriever: Retriever, training: Collection, validation: Collection, settings: VseTrainSettings
) -> pd.DataFrame:
    """Leaves the best weights in `retriever`, and returns the validation curve."""
    keep_freed_memory()
    make_repeatable(settings.seed)
    model, device, rng = (
        retriever.model,
        retriever.model.device,
        np.random.default_rng(settings.seed),
    )
    words = retriever.words(training.captions)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(weights, settings.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.MultiStepLR(
        optimiser, [settings.decay_epoch], LEARNING_RATE_DECAY
    )

    def step(pairs: np.ndarray, hardest: bool) -> Tensor:
        owners = training.photo_of_caption[pairs]
        with mixed_precision(device):
            photos = model.embed_photos(torch.as_tensor(training.vectors[owners], device=device))
            captions = model.embed_captions(pack([words[pair] for pair in pairs], device))
        related = torch.as_tensor(owners[:, None] == owners, device=device)
        loss = hinge_loss(photos.float() @ captions.float().T, related, settings.margin, hardest)
        # VSE++ sums over the batch, and its limit on the gradient's norm is for that sum.
        torch.autograd.backward(loss * len(pairs))
        torch.nn.utils.clip_grad_norm_(weights, settings.max_gradient_norm)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    curve, best, best_score = [], model.state_dict(), -math.inf
    started = time.perf_counter()
    with progress_bar("Training VSE++", settings.epochs, "epoch") as bar:
        for epoch in range(1, settings.epochs + 1):
            model.train()  # validation turns dropout off
            hardest = epoch > settings.summed_epochs  # from random weights, it can collapse
            losses = [step(pairs, hardest) for pairs in epoch_batches(len(words), settings, rng)]
            schedule.step()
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
    model.load_state_dict(best)
    return pd.DataFrame(curve)
