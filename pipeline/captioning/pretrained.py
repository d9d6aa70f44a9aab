"""A pretrained vision-language model as a captioner, perhaps with a LoRA adapter, and its folder.

The folder is a standard peft adapter, and decoding is transformers' own `generate`, so the model
writes the same captions without simicl.
"""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import peft
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from ..core.errors import InputError
from ..core.files import read_record, write_bytes, write_json, write_record
from ..core.hardware import best_device, to_device
from ..core.progress import progress_bar
from ..encoders.cached import COMMIT_KEY
from ..encoders.cached_vlm import CachedVlm
from ..encoders.features import ImageFeatures
from ..encoders.loading import reading
from ..encoders.vlm import embedded, tree_states
from ..pairs.table import PairTable
from .caption_trees import CaptionTrees, Forest, request_tokens
from .hyperparameters import DESCRIPTION_FILE, PRETRAINED, PretrainedSettings

ADAPTER_WEIGHTS = "adapter_model.safetensors"
ADAPTER_CONFIG = "adapter_config.json"
ADAPTED_LAYERS = r".*text_model.*\.[qkvo]_proj"  # so the image tokens never change
BEAMS_AT_ONCE = {"cpu": 48, "cuda": 256}


class Writer(nn.Module):
    """The part that is trained. `model` is transformers' own, into which peft puts its layers."""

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
        tokens = torch.tensor(prompt, device=self.model.device).repeat(len(image_tokens), 1)
        inputs = embedded(self.model, tokens[:, :-1], image_tokens)
        cache = self.model.model.text_model(inputs_embeds=inputs, use_cache=True).past_key_values
        cache.batch_repeat_interleave(options["num_beams"])
        with warnings.catch_warnings():  # the argument's new name is not in all of transformers 5
            warnings.filterwarnings("ignore", "`past_key_values` is deprecated")
            written = self.model.generate(
                tokens, attention_mask=torch.ones_like(tokens), past_key_values=cache, **options
            )
        return list(written[:, len(prompt) :].tolist())


class PretrainedCaptioner:
    """Untuned, until it gets an adapter."""

    def __init__(self, base: CachedVlm, settings: PretrainedSettings) -> None:
        self.base, self.settings = base, settings
        self.is_quiet = False  # whether captioning shows no progress
        self.writer = Writer(base.vlm.model.requires_grad_(False))

    def add_adapter(self) -> None:
        """One that changes nothing yet."""
        peft.get_peft_model(self.writer.model, self.adapter_config())  # in place, and in fp32

    def adapter_config(self) -> peft.LoraConfig:
        rank = self.settings.rank
        return peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=ADAPTED_LAYERS)

    def prompt_tokens(self) -> list[int]:
        return self.base.vlm.opening + request_tokens(self.base.vlm, self.settings.prompt)

    def _generation(self) -> dict[str, Any]:
        return {
            "max_new_tokens": self.settings.max_tokens,
            "min_new_tokens": 1,
            "eos_token_id": self.base.vlm.end_token,
            "do_sample": False,
        }

    def caption(self, features: ImageFeatures, images: list[str], beam: int) -> dict[str, str]:
        features.check_recipe(self.base.recipe, of_tokens=True)
        rows = features.rows_of(images)
        return self._captions(images, lambda part: features.tokens[rows[part]], beam)

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]:
        table, stored = table.one_pair_a_photo(), self.base.photos
        stored.fill(photos := table.photos())
        images = table.pairs["image"].tolist()
        return self._captions(images, lambda part: stored.get(photos[part], "tokens"), beam)

    def _captions(
        self, images: Sequence[str], tokens_of: Callable[[slice], np.ndarray], beam: int
    ) -> dict[str, str]:
        vlm, size = self.base.vlm, max(1, BEAMS_AT_ONCE[best_device().type] // beam)
        prompt = self.prompt_tokens()
        texts: list[str] = []
        with progress_bar("Captioning", len(images), "photo", self.is_quiet) as bar:
            for start in range(0, len(images), size):
                tokens = tokens_of(slice(start, start + size))
                written = self.writer.write(prompt, tokens, num_beams=beam, **self._generation())
                texts += vlm.processor.batch_decode(written, skip_special_tokens=True)
                bar.update(len(tokens))
        return {image: " ".join(text.split()) for image, text in zip(images, texts, strict=True)}

    @torch.inference_mode()
    def negative_log_likelihoods(self, pairs: pd.DataFrame, features: ImageFeatures) -> np.ndarray:
        """Summed over what training predicts: the caption's tokens, and its end."""
        trees = CaptionTrees(pairs, features, self.base.vlm, self.settings)
        sums = np.empty(len(pairs))
        with progress_bar("Scoring pairs", len(pairs), "pair") as bar:
            for forest in trees.forests(range(len(pairs))):
                lengths = trees.tokens_of_pair[forest.pairs]
                losses = self.writer(forest).double().cpu().numpy()
                sums[forest.pairs] = np.add.reduceat(losses, lengths.cumsum() - lengths)
                bar.update(len(lengths))
        return sums

    def save(self, folder: Path) -> None:
        """Not through peft's `save_pretrained`, which records this machine's path to the base."""
        recipe, config = self.base.recipe, self.adapter_config()
        name = recipe["encoder"]
        config.base_model_name_or_path = name.partition("@")[0] if COMMIT_KEY in recipe else name
        config.revision, config.inference_mode = recipe.get(COMMIT_KEY), True
        weights = {f"base_model.model.{name}": w for name, w in self._adapter_weights().items()}
        write_bytes(folder / ADAPTER_WEIGHTS, save(weights, {"format": "pt"}))
        write_json(folder / ADAPTER_CONFIG, config.to_dict())
        settings = self.settings.model_dump(include=set(PretrainedSettings.model_fields))
        description = {
            "model": {"architecture": PRETRAINED} | settings,
            "features": recipe,
            "prompt": self.base.vlm.prompt(self.settings.prompt),
            "generate": self._generation(),
        }
        write_record(folder / DESCRIPTION_FILE, description)

    def _adapter_weights(self) -> dict[str, Tensor]:
        model = self.writer.model
        return dict(peft.get_peft_model_state_dict(model, save_embedding_layers=False))

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_record(folder / DESCRIPTION_FILE)
        del description["model"]["architecture"]
        settings = PretrainedSettings.model_validate(description["model"])
        with reading(folder / ADAPTER_WEIGHTS, "the adapter"):
            stored = load_file(folder / ADAPTER_WEIGHTS)
        weights = {name.removeprefix("base_model.model."): w for name, w in stored.items()}
        captioner = cls(CachedVlm.as_recorded(description["features"]), settings)
        captioner.add_adapter()
        expected = captioner._adapter_weights()
        if {k: w.shape for k, w in weights.items()} != {k: w.shape for k, w in expected.items()}:
            raise InputError(f"{folder / ADAPTER_WEIGHTS} is not this model's whole adapter.")
        peft.set_peft_model_state_dict(captioner.writer.model, weights)
        captioner.writer.eval()
        return captioner
