"""Any vision-language model as a captioner: it reads a photo's pixels anew for each pair."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.errors import InputError
from ..core.hardware import to_device
from ..encoders.cached_vlm import CachedVlm
from ..encoders.chat import Chat, Inputs, answer_logits, on_the_device
from ..encoders.features import ImageFeatures
from ..encoders.questions import view_of
from ..pairs.photos import Photo
from .examples import Examples, Pass
from .hyperparameters import PretrainedSettings
from .pretrained import PretrainedCaptioner

_IN_ATTENTION = re.compile(r"\.\d+\.(\w*(?:attn|attention)\w*\..+)")


@dataclass(frozen=True)
class Turn(Pass):
    inputs: Inputs  # of the photo and the request


class Turns(Examples):
    """A pass for each pair, so photos may differ in their tokens and nothing is padded."""

    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, chat: Chat, settings: PretrainedSettings
    ) -> None:
        def encode(texts: list[str]) -> list[list[int]]:
            return [chat.answer(text)[0] for text in texts]

        super().__init__(pairs, features, settings, encode, chat.end_token)
        self._photos, self._chat, self._most_pixels = features.photos, chat, settings.max_pixels

    def passes(self, pairs: Sequence[int] | np.ndarray) -> Iterator[Turn]:
        for pair in pairs:
            picture = view_of(self._photos[self.row_of_pair[pair]], self._most_pixels)
            inputs = self._chat.inputs(self.requests[self.level_of_pair[pair]], [picture])
            yield Turn([pair], *self.targets_and_weights([pair]), inputs)


class TurnWriter(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, turn: Turn, label_smoothing: float = 0.0) -> Tensor:
        logits = answer_logits(self.model, turn.inputs, turn.targets.tolist())
        targets = to_device(turn.targets, logits.device)
        return functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=label_smoothing
        )


def attention_layers(model: Any) -> str:
    """A pattern for those of the language model alone, so that the vision tower needs no graph."""
    decoder = model.get_decoder()
    prefix = next(name for name, module in model.named_modules() if module is decoder)
    linear = [f".{name}" for name, own in decoder.named_modules() if isinstance(own, nn.Linear)]
    names = sorted({found[1] for found in map(_IN_ATTENTION.search, linear) if found})
    if not (prefix and names):
        raise InputError(f"simicl finds no attention layers to adapt in {model.name_or_path}.")
    return rf"{re.escape(prefix)}\.(.*\.)?\d+\.({'|'.join(map(re.escape, names))})"


class ChatCaptioner(PretrainedCaptioner):
    beams_at_once = (4, 24)

    def __init__(self, base: CachedVlm, settings: PretrainedSettings) -> None:
        super().__init__(base, settings, TurnWriter(base.model.requires_grad_(False)))

    def add_adapter(self) -> None:
        model = self.writer.model
        self.adapted_layers = attention_layers(model)
        super().add_adapter()
        if model.supports_gradient_checkpointing:
            model.activation_checkpointing_enable()
            model.disable_input_require_grads()  # which would pull the vision tower into the graph

    def examples(self, pairs: pd.DataFrame, features: ImageFeatures) -> Turns:
        return Turns(pairs, features, self.base.chat, self.settings)

    def _usage(self) -> dict[str, Any]:
        chat, ends = self.base.chat, self.writer.model.generation_config.eos_token_id
        ends = [ends] if isinstance(ends, int) else ends or []
        return {
            "prompt": chat.prompt(self.settings.prompt),
            "processor": chat.options,
            "generate": self._generation(sorted({chat.end_token, *ends})),
        }

    def _of_features(self, features: ImageFeatures, rows: np.ndarray, beam: int) -> Iterator[str]:
        return self._of_photos([features.photos[row] for row in rows], beam)

    def _of_photos(self, photos: Sequence[Photo], beam: int) -> Iterator[str]:
        chat, model, options = self.base.chat, self.writer.model, self._usage()["generate"]

        def write(numbers: Sequence[int]) -> list[str]:
            pictures = [view_of(photos[number], self.settings.max_pixels) for number in numbers]
            inputs = on_the_device(model, chat.inputs(self.settings.prompt, pictures))
            with torch.no_grad():
                written = model.generate(**inputs, num_beams=beam, **options)
            answers = written[:, inputs["input_ids"].shape[1] :]
            return list(chat.processor.batch_decode(answers, skip_special_tokens=True))

        return self._in_batches(write, len(photos), beam)
