"""SmolVLM as a captioner: it reads stored image tokens, once for all of a photo's captions."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.hardware import to_device
from ..encoders.cached_vlm import CachedVlm
from ..encoders.features import ImageFeatures
from ..encoders.vlm import embedded, tree_states
from ..pairs.photos import Photo
from .caption_trees import CaptionTrees, Forest
from .hyperparameters import PretrainedSettings
from .pretrained import PretrainedCaptioner


class TreeWriter(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, forest: Forest, label_smoothing: float = 0.0) -> Tensor:
        """The loss of each target. The output layer runs on those places alone."""
        states = tree_states(self.model, forest.trees, forest.image_tokens)
        places = to_device(forest.places @ [states.shape[1], 1], states.device)
        logits = self.model.get_output_embeddings()(states.flatten(0, 1).index_select(0, places))
        targets = to_device(forest.targets, states.device)
        return functional.cross_entropy(
            logits.float(), targets, reduction="none", label_smoothing=label_smoothing
        )

    @torch.inference_mode()
    def write(self, prompt: list[int], image_tokens: np.ndarray, **options: Any) -> list[list[int]]:
        """Each photo's prompt is read once, where `generate` would read it once for each beam."""
        tokens = to_device(prompt, self.model.device).repeat(len(image_tokens), 1)
        inputs = embedded(self.model, tokens[:, :-1], image_tokens)
        cache = self.model.model.text_model(inputs_embeds=inputs, use_cache=True).past_key_values
        cache.batch_repeat_interleave(options["num_beams"])
        with warnings.catch_warnings():  # the argument's new name is not in all of transformers 5
            warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
            written = self.model.generate(
                tokens, attention_mask=torch.ones_like(tokens), past_key_values=cache, **options
            )
        return list(written[:, len(prompt) :].tolist())


class TreeCaptioner(PretrainedCaptioner):
    adapted_layers = r".*text_model.*\.[qkvo]_proj"  # so the image tokens never change
    beams_at_once = (48, 256)

    def __init__(self, base: CachedVlm, settings: PretrainedSettings) -> None:
        super().__init__(base, settings, TreeWriter(base.vlm.model.requires_grad_(False)))

    def examples(self, pairs: pd.DataFrame, features: ImageFeatures) -> CaptionTrees:
        return CaptionTrees(pairs, features, self.base.vlm, self.settings)

    def prompt_tokens(self) -> list[int]:
        vlm = self.base.vlm
        return vlm.opening + vlm.template(self.settings.prompt + vlm.after_request)

    def _usage(self) -> dict[str, Any]:
        vlm = self.base.vlm
        return {
            "prompt": vlm.prompt(self.settings.prompt),
            "generate": self._generation(vlm.end_token),
        }

    def _of_features(self, features: ImageFeatures, rows: np.ndarray, beam: int) -> Iterator[str]:
        return self._written(len(rows), lambda part: features.tokens[rows[part]], beam)

    def _of_photos(self, photos: Sequence[Photo], beam: int) -> Iterator[str]:
        (stored := self.base.photos).fill(photos)
        return self._written(len(photos), lambda part: stored.get(photos[part], "tokens"), beam)

    def _written(
        self, count: int, tokens_of: Callable[[slice], np.ndarray], beam: int
    ) -> Iterator[str]:
        prompt, options = self.prompt_tokens(), self._usage()["generate"]

        def write(numbers: Sequence[int]) -> list[str]:
            tokens = tokens_of(slice(numbers[0], numbers[-1] + 1))
            written = self.writer.write(prompt, tokens, num_beams=beam, **options)
            return list(self.base.vlm.processor.batch_decode(written, skip_special_tokens=True))

        return self._in_batches(write, count, beam)
