"""A pretrained vision-language model as a captioner, perhaps with a LoRA adapter, and its folder.

The folder is a standard peft adapter, and decoding is transformers' own `generate`, so the model
writes the same captions without simicl.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peft
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import GenerationConfig

from ..core.device_memory import Halving
from ..core.errors import InputError
from ..core.files import write_bytes, write_json, write_record
from ..core.hardware import at_once
from ..core.progress import progress_bar
from ..encoders.cached import COMMIT_KEY
from ..encoders.cached_vlm import CachedVlm
from ..encoders.features import ImageFeatures
from ..encoders.loading import reading
from ..pairs.photos import Photo
from ..pairs.table import PairTable
from .examples import Examples
from .hyperparameters import DESCRIPTION_FILE, PRETRAINED, PretrainedSettings
from .likelihood import PAIRS_AT_ONCE
from .task import parts_of

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
# Among the options of `generate`: those that choose no word, or that each call sets,
_LEFT_ALONE = re.compile(r"_.*|.*(version|cache).*|(pad|bos)_token_id|num_beams")
# and the plain values of those that None does not turn off.
_PLAIN = {"length_penalty": 1.0, "early_stopping": False, "num_return_sequences": 1}


class PretrainedCaptioner(ABC):
    """Untuned, until it gets an adapter. `model_folder.pretrained_captioner` chooses the kind."""

    adapted_layers: str  # a pattern of their names
    beams_at_once: tuple[int, int]  # on a CPU, and on a GPU

    def __init__(self, base: CachedVlm, settings: PretrainedSettings, writer: nn.Module) -> None:
        self.base, self.settings = base, settings
        self.is_quiet = False  # whether captioning shows no progress
        self._halving = Halving("photo")
        # The part that is trained. It turns a pass of `examples` into losses, and its `model` is
        # transformers' own, into which peft puts its layers.
        self.writer: Any = writer

    @abstractmethod
    def examples(self, pairs: pd.DataFrame, features: ImageFeatures) -> Examples: ...

    @abstractmethod
    def _usage(self) -> dict[str, Any]:
        """What the folder tells a user who runs the model without simicl."""

    @abstractmethod
    def _of_features(
        self, features: ImageFeatures, rows: np.ndarray, beam: int
    ) -> Iterator[str]: ...

    @abstractmethod
    def _of_photos(self, photos: Sequence[Photo], beam: int) -> Iterator[str]: ...

    def add_adapter(self) -> None:
        """One that changes nothing yet."""
        peft.get_peft_model(self.writer.model, self.adapter_config())  # in place, and in fp32

    def adapter_config(self) -> peft.LoraConfig:
        rank = self.settings.rank
        return peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=self.adapted_layers)

    def saved_config(self) -> peft.LoraConfig:
        return self.adapter_config()

    def _generation(self, end: int | list[int]) -> dict[str, Any]:
        """They undo the model's own options too, such as Qwen's repetition penalty."""
        own = self.writer.model.generation_config.to_diff_dict()
        undone = sorted(own.keys() & vars(GenerationConfig()).keys())
        plain = {name: _PLAIN.get(name) for name in undone if not _LEFT_ALONE.fullmatch(name)}
        return plain | {
            "max_new_tokens": self.settings.max_tokens,
            "min_new_tokens": 1,
            "eos_token_id": end,
            "do_sample": False,
        }

    def caption(
        self, features: ImageFeatures, images: list[str], beam: int, consensus: int = 0
    ) -> dict[str, str]:
        features.check_recipe(self.base.recipe, of_tokens=True)
        return self._captions(images, self._of_features(features, features.rows_of(images), beam))

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]:
        table = table.one_pair_a_photo()
        return self._captions(table.pairs["image"].tolist(), self._of_photos(table.photos(), beam))

    def _in_batches(
        self, write: Callable[[Sequence[int]], list[str]], count: int, beam: int
    ) -> Iterator[str]:
        """`write` gets the numbers of as many of `count` photos as the memory holds."""
        size = max(1, at_once(*self.beams_at_once) // beam)
        for start in range(0, count, size):
            for texts in self._halving.in_parts(write, range(count)[start : start + size]):
                yield from texts

    def _captions(self, images: Sequence[str], texts: Iterator[str]) -> dict[str, str]:
        captions = {}
        with progress_bar("Captioning", len(images), "photo", self.is_quiet) as bar:
            for image, text in zip(images, texts, strict=True):
                captions[image] = " ".join(text.split())
                bar.update()
        return captions

    @torch.inference_mode()
    def negative_log_likelihoods(self, pairs: pd.DataFrame, features: ImageFeatures) -> np.ndarray:
        """Summed over what training predicts: the caption's tokens, and its end."""
        examples = self.examples(pairs, features)
        sums, halving = np.empty(len(pairs)), Halving("pair")

        def score(chosen: Sequence[int]) -> None:
            for one_pass in examples.passes(chosen):
                lengths = examples.tokens_of_pair[one_pass.pairs]
                losses = self.writer(one_pass).cpu().double().numpy()
                sums[one_pass.pairs] = np.add.reduceat(losses, lengths.cumsum() - lengths)

        with progress_bar("Scoring pairs", len(pairs), "pair") as bar:
            for part in parts_of(np.argsort(examples.row_of_pair, kind="stable"), PAIRS_AT_ONCE):
                halving.in_parts(score, part.tolist())
                bar.update(len(part))
        return sums

    def save(self, folder: Path) -> None:
        """Not through peft's `save_pretrained`, which records this machine's path to the base."""
        recipe, config = self.base.recipe, self.saved_config()
        name = recipe["encoder"]
        config.base_model_name_or_path = name.partition("@")[0] if COMMIT_KEY in recipe else name
        config.revision, config.inference_mode = recipe.get(COMMIT_KEY), True
        weights = {f"base_model.model.{name}": w for name, w in self._adapter_weights().items()}
        write_bytes(folder / ADAPTER_WEIGHTS, save(weights, {"format": "pt"}))
        write_json(folder / ADAPTER_CONFIG, config.to_dict())
        unread = {"max_pixels" if self.base.keeps_tokens else "adapt"}
        settings = self.settings.model_dump(
            include=set(PretrainedSettings.model_fields), exclude=unread
        )
        description = {"model": {"architecture": PRETRAINED} | settings, "features": recipe}
        write_record(folder / DESCRIPTION_FILE, description | self._usage())

    def _adapter_weights(self) -> dict[str, Tensor]:
        model = self.writer.model
        return dict(peft.get_peft_model_state_dict(model, save_embedding_layers=False))

    def load_adapter(self, folder: Path) -> None:
        with reading(folder / ADAPTER_WEIGHTS, "the adapter"):
            stored = load_file(folder / ADAPTER_WEIGHTS)
        weights = {name.removeprefix("base_model.model."): w for name, w in stored.items()}
        self.add_adapter()
        expected = self._adapter_weights()
        if {k: w.shape for k, w in weights.items()} != {k: w.shape for k, w in expected.items()}:
            raise InputError(f"{folder / ADAPTER_WEIGHTS} is not this model's whole adapter.")
        peft.set_peft_model_state_dict(self.writer.model, weights)
        self.writer.eval()
