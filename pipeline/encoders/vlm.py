"""A vision-language model of SmolVLM's family: its image tokens, its prompts, and one pass of it.

All the texts about one photo form a tree of tokens, in which each token attends to its ancestors
alone. So one pass over the photo's tokens serves them all.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoProcessor

from ..core.frozen_linear import SigmoidFormGelu
from ..core.hardware import best_device, to_device
from ..pairs.photos import at_most_as_oblong
from .loading import load_tokenizer, load_vlm, reading
from .store import Arrays


class Tree:
    def __init__(self) -> None:
        self.tokens: list[int] = []
        self._ancestry: list[list[range]] = []  # for each token

    def grow(self, parent: int | None, tokens: Sequence[int]) -> range:
        """Returns the new tokens' places."""
        start, above = len(self.tokens), [] if parent is None else self._ancestry[parent]
        self.tokens += tokens
        self._ancestry += [[*above, range(start, at + 1)] for at in range(start, len(self.tokens))]
        return range(start, len(self.tokens))

    def mask(self) -> torch.Tensor:
        """(tokens, tokens), true where the row's token may attend."""
        allowed = np.zeros((len(self.tokens),) * 2, bool)
        for row, spans in enumerate(self._ancestry):
            for span in spans:
                allowed[row, span.start : span.stop] = True
        return torch.from_numpy(allowed)


class Vlm:
    def __init__(self, folder: Path) -> None:
        self.model = load_vlm(folder)
        with reading(folder, "vision-language model"):
            self.processor = AutoProcessor.from_pretrained(folder)
        self.tokenizer = load_tokenizer(folder)  # to which a caption is text, whatever it spells

        before, self.after_request = self.prompt("\0").split("\0")
        blank = [Image.new("RGB", (64, 64))]
        opening = self.processor(text=before, images=blank, do_image_splitting=False)
        self.opening: list[int] = opening.input_ids[0]  # with the places of the photo's tokens
        self.end_token: int = self.template(self.processor.end_of_utterance_token)[0]

        tower = self.model.model.vision_model
        in_fp32_on_a_cpu = best_device().type == "cpu" and self.model.dtype == torch.float32
        if in_fp32_on_a_cpu and tower.config.hidden_act == "gelu_pytorch_tanh":
            for layer in tower.encoder.layers:
                layer.mlp.activation_fn = SigmoidFormGelu()

    def prompt(self, request: str, with_photo: bool = True) -> str:
        content = [{"type": "image"}] * with_photo + [{"type": "text", "text": request}]
        turn = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(turn, add_generation_prompt=True))

    def template(self, text: str) -> list[int]:
        """The tokens of a part of a prompt, in which special tokens count as such."""
        return list(self.processor.tokenizer(text, add_special_tokens=False).input_ids)

    def prompt_tokens(self, request: str) -> list[int]:
        return self.opening + self.template(request + self.after_request)

    def answer_tokens(self, texts: list[str]) -> list[list[int]]:
        return list(self.tokenizer([f" {t}" for t in texts], add_special_tokens=False).input_ids)

    def pixels_of(self, photo: Image.Image, **options: bool) -> torch.Tensor:
        """One square view. The processor first enlarges the photo, unless `do_resize` is off."""
        inputs = self.processor.image_processor(
            [[at_most_as_oblong(photo, 100)]],
            do_image_splitting=False,
            return_tensors="pt",
            **options,
        )
        pixels: torch.Tensor = inputs.pixel_values[0]
        return pixels.to(self.model.dtype)

    @torch.inference_mode()
    def image_tokens(self, pixels: Sequence[torch.Tensor]) -> Arrays:
        """`tokens` (photos, tokens, width)."""
        output = self.model.get_image_features(to_device(torch.stack([*pixels]), self.model.device))
        tokens = torch.stack(list(output.pooler_output))
        return {"tokens": tokens.half().cpu().numpy()}


def embedded(model: Any, tokens: torch.Tensor, image_tokens: np.ndarray) -> torch.Tensor:
    """`tokens` (photos, length), with each photo's `image_tokens` in their places."""
    inputs: torch.Tensor = model.get_input_embeddings()(tokens)
    places = (tokens == model.config.image_token_id)[..., None]
    return inputs.masked_scatter(places, to_device(image_tokens, tokens.device).to(inputs.dtype))


def prompt_cache(model: Any, prompt: Sequence[int], image_tokens: np.ndarray) -> Any:
    """transformers' cache of the keys and values of one prompt with each photo."""
    tokens = to_device(prompt, model.device).repeat(len(image_tokens), 1)
    inputs = embedded(model, tokens, image_tokens)
    return model.model.text_model(inputs_embeds=inputs, use_cache=True).past_key_values


def tree_states(model: Any, trees: Sequence[Tree], image_tokens: np.ndarray) -> torch.Tensor:
    """The language model's last states (trees, longest, width), with a photo for each tree."""
    longest = max(len(tree.tokens) for tree in trees)
    tokens = torch.zeros(len(trees), longest, dtype=torch.int64)
    allowed = torch.eye(longest, dtype=torch.bool).repeat(len(trees), 1, 1)  # padding sees itself
    for row, tree in enumerate(trees):
        size = len(tree.tokens)
        tokens[row, :size], allowed[row, :size, :size] = torch.tensor(tree.tokens), tree.mask()
    tokens, allowed = to_device(tokens, model.device), to_device(allowed, model.device)
    output = model.model.text_model(
        inputs_embeds=embedded(model, tokens, image_tokens),
        attention_mask=allowed[:, None],
        position_ids=allowed.sum(2) - 1,
        use_cache=False,
    )
    states: torch.Tensor = output.last_hidden_state
    return states
