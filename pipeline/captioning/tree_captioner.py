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
from ..encoders.vlm import prompt_cache, tree_states
from ..pairs.photos import Photo
from .caption_trees import CaptionTrees, Forest
from .examples import Examples, Pass
from .hyperparameters import PretrainedSettings
from .pretrained import PretrainedCaptioner


class TreeWriter(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, one_pass: Pass, label_smoothing: float = 0.0) -> Tensor:
        """The loss of each target. The output layer runs on those places alone."""
        logits = self.model.get_output_embeddings()(self.predicting_states(one_pass))
        targets = to_device(one_pass.targets, logits.device)
        return functional.cross_entropy(
            logits.float(), targets, reduction="none", label_smoothing=label_smoothing
        )

    def predicting_states(self, forest: Pass) -> Tensor:
        assert isinstance(forest, Forest)
        states = tree_states(self.model, forest.trees, forest.image_tokens)
        places = to_device(forest.places @ [states.shape[1], 1], states.device)
        return states.flatten(0, 1).index_select(0, places)


class TreeCaptioner(PretrainedCaptioner):
    adapted_layers = r".*text_model.*\.[qkvo]_proj"  # so the image tokens never change
    beams_at_once = (48, 256)

    def __init__(self, base: CachedVlm, settings: PretrainedSettings) -> None:
        super().__init__(base, settings, TreeWriter(base.vlm.model.requires_grad_(False)))

    def examples(self, pairs: pd.DataFrame, features: ImageFeatures) -> Examples:
        return CaptionTrees(pairs, features, self.base.vlm, self.settings)

    def _usage(self) -> dict[str, Any]:
        vlm = self.base.vlm
        return {
            "prompt": vlm.prompt(self.settings.prompt),
            "generate": self._generation(vlm.end_token),
        }

    def _of_features(self, features: ImageFeatures, rows: np.ndarray, beam: int) -> Iterator[str]:
        return self._written(len(rows), lambda part: features.tokens[rows[part]], beam, True)

    def _of_photos(self, photos: Sequence[Photo], beam: int) -> Iterator[str]:
        (stored := self.base.photos).fill(photos)
        return self._written(len(photos), lambda at: stored.get(photos[at], "tokens"), beam, False)

    def _written(
        self, count: int, tokens_of: Callable[[slice], np.ndarray], beam: int, recur: bool
    ) -> Iterator[str]:
        """The photos of a study `recur` in each of its runs."""
        vlm, model, options = self.base.vlm, self.writer.model, self._usage()["generate"]
        prompt = vlm.prompt_tokens(self.settings.prompt)

        @torch.inference_mode()
        def write(numbers: Sequence[int]) -> list[str]:
            cache = self._cache(prompt, tokens_of(slice(numbers[0], numbers[-1] + 1)), recur)
            cache.batch_repeat_interleave(beam)
            tokens = to_device(prompt, model.device).repeat(len(numbers), 1)
            given = {"attention_mask": torch.ones_like(tokens), "past_key_values": cache}
            with warnings.catch_warnings():  # its new name is not in all of transformers 5
                warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
                written = model.generate(tokens, num_beams=beam, **given, **options)
            answers = written[:, len(prompt) :].tolist()
            return list(vlm.processor.batch_decode(answers, skip_special_tokens=True))

        return self._in_batches(write, count, beam)

    def _cache(self, prompt: list[int], image_tokens: np.ndarray, recur: bool) -> Any:
        """Each photo's prompt is read once, where `generate` would read it once for each beam."""
        return prompt_cache(self.writer.model, prompt[:-1], image_tokens)
