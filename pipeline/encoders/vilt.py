"""ViLT with whichever matching head its checkpoint holds."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL.Image import Image
from torch import nn
from transformers import ViltConfig, ViltModel, ViltPreTrainedModel, ViltProcessor

from ..core.errors import InputError
from ..core.hardware import to_device
from ..pairs.photos import at_most_as_oblong
from .loading import check_tokenizer, load_model, reading
from .store import Arrays

HEADS = ("rank_output.", "itm_score.fc.")
LONGEST_TO_SHORTEST = 1333 / 800  # the most that ViLT's processor allows


class ViltWithBothHeads(ViltPreTrainedModel):
    """Under the checkpoints' own names. transformers has no class with the pretraining head."""

    def __init__(self, config: ViltConfig) -> None:
        super().__init__(config)
        self.vilt = ViltModel(config)
        self.rank_output = nn.Linear(config.hidden_size, 1)
        self.itm_score = nn.ModuleDict({"fc": nn.Linear(config.hidden_size, 2)})
        self.post_init()  # type: ignore[no-untyped-call]


class Vilt:
    def __init__(self, folder: Path, processor_folder: Path) -> None:
        self._model, missing = load_model(ViltWithBothHeads, folder, "ViLT", optional=HEADS)
        self._ranks, matches = (not any(key.startswith(h) for key in missing) for h in HEADS)
        if not (self._ranks or matches):
            raise InputError(
                f"{folder} has no whole matching head (rank_output or itm_score.fc), "
                "so its scores would be random."
            )
        self._model.config.max_image_length = -1  # otherwise it reads a random sample of patches
        with reading(processor_folder, "ViLT processor"):
            self._processor = ViltProcessor.from_pretrained(processor_folder)
        check_tokenizer(self._processor.tokenizer, processor_folder)
        self._tokenizer_lock = threading.Lock()  # a call sets the tokenizer's padding in place

    def pixels_of(self, photo: Image) -> torch.Tensor:
        resizer = self._processor.image_processor  # which rounds each side down to whole patches
        ratio = int(resizer.size["shortest_edge"] * LONGEST_TO_SHORTEST) / resizer.size_divisor
        inputs = resizer([at_most_as_oblong(photo, ratio)], return_tensors="pt")
        pixels: torch.Tensor = inputs.pixel_values[0]
        return pixels

    @torch.inference_mode()
    def match(self, pairs: Sequence[tuple[torch.Tensor, str]]) -> Arrays:
        """`logit` (pairs,): the log-odds that the caption matches the photo's pixels."""
        with self._tokenizer_lock:
            inputs = self._processor.tokenizer(
                [caption for _, caption in pairs],
                padding=True,
                truncation=True,
                max_length=self._model.config.max_position_embeddings,
                return_tensors="pt",
            )
        height, width = (max(pixels.shape[axis] for pixels, _ in pairs) for axis in (1, 2))
        inputs["pixel_values"] = padded = torch.zeros(len(pairs), 3, height, width)
        inputs["pixel_mask"] = mask = torch.zeros(len(pairs), height, width, dtype=torch.int64)
        for row, (pixels, _) in enumerate(pairs):
            padded[row, :, : pixels.shape[1], : pixels.shape[2]] = pixels
            mask[row, : pixels.shape[1], : pixels.shape[2]] = 1
        moved = {name: to_device(tensor, self._model.device) for name, tensor in inputs.items()}
        pooled = self._model.vilt(**moved).pooler_output
        if self._ranks:
            logits = self._model.rank_output(pooled)
        else:
            logits = self._model.itm_score.fc(pooled).diff()  # class 1 is a match
        return {"logit": logits[:, 0].cpu().numpy()}
