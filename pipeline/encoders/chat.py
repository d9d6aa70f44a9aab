"""Any vision-language model of transformers, through its own processor and chat template.

This is the plain path: each pass reads one photo's pixels and one turn. vlm.py has a faster one.
"""

import inspect
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from transformers import AutoProcessor

from ..core.errors import InputError
from ..core.hardware import to_device
from .loading import load_tokenizer, reading

# Tiles would multiply a photo's tokens by ten or more, whatever its size.
TILING_OPTIONS = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
_ANSWER = "\0"

Inputs = dict[str, Any]


class Chat:
    """A model's inputs, for a user's turn and the answer to it."""

    def __init__(self, folder: Path) -> None:
        with reading(folder, "vision-language model"):
            self.processor = AutoProcessor.from_pretrained(folder)
        if not getattr(self.processor, "chat_template", None):
            raise InputError(
                f"{folder} has no chat template, so it cannot be asked. Name its Instruct version."
            )
        self.tokenizer = load_tokenizer(folder)  # to which a caption is text, whatever it spells
        self._lock = threading.Lock()  # a tokenizer serves one thread at a time

        asked = self._render([_user("?", with_photo=True)], add_generation_prompt=True)
        answer = {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]}
        before, _, after = self._render([_user("?", with_photo=True), answer]).partition(_ANSWER)
        # What a template puts before an answer: a space, or the empty thoughts of a thinking model.
        between = before.removeprefix(asked) if before.startswith(asked) else ""
        self._before_answer = between.rstrip(" ")
        self._space = between.removeprefix(self._before_answer)
        ending = self.processor.tokenizer(after.strip(), add_special_tokens=False).input_ids
        has_own_end = ending and ending[0] in self.tokenizer.added_tokens_decoder
        self.end_token: int = ending[0] if has_own_end else self.tokenizer.eos_token_id

        images = self.processor.image_processor
        self.options = {name: False for name in TILING_OPTIONS if hasattr(images, name)}
        if (start := self.tokenizer.bos_token) and asked.startswith(start):
            self.options["add_special_tokens"] = False  # or the model would get two

    def _render(self, turns: list[dict[str, Any]], **options: bool) -> str:
        return str(self.processor.apply_chat_template(turns, **options))

    def prompt(self, request: str, with_photo: bool = True) -> str:
        turn = _user(request, with_photo)
        return self._render([turn], add_generation_prompt=True) + self._before_answer

    def answer(self, text: str) -> tuple[list[int], list[int]]:
        """Its tokens, and the place in `text` of the last character of each."""
        lead = f"\n{self._space}"  # at a text's very start, some tokenizers add a space
        with self._lock:
            skipped = len(self.tokenizer("\n", add_special_tokens=False).input_ids)
            encoded = self.tokenizer(
                lead + text, add_special_tokens=False, return_offsets_mapping=True
            )
        ends = [end - 1 - len(lead) for _, end in encoded.offset_mapping]
        return encoded.input_ids[skipped:], ends[skipped:]

    def inputs(self, request: str, pictures: Sequence[Image]) -> Inputs:
        """A row for each picture, padded on the left. With none, one row of text alone."""
        prompts = [self.prompt(request, bool(pictures))] * max(1, len(pictures))
        options: dict[str, Any] = {"padding": True, "padding_side": "left"} if prompts[1:] else {}
        options |= {"images": [[picture] for picture in pictures]} if pictures else {}
        with self._lock:
            return dict(
                self.processor(text=prompts, return_tensors="pt", **options, **self.options)
            )


def _user(request: str, with_photo: bool) -> dict[str, Any]:
    content = [{"type": "image"}] * with_photo + [{"type": "text", "text": request}]
    return {"role": "user", "content": content}


def on_the_device(model: Any, inputs: Inputs) -> Inputs:
    def moved(tensor: torch.Tensor) -> torch.Tensor:
        tensor = to_device(tensor, model.device)
        return tensor.to(model.dtype) if tensor.is_floating_point() else tensor

    return {name: moved(own) if torch.is_tensor(own) else own for name, own in inputs.items()}


def answer_logits(model: Any, inputs: Inputs, answer: Sequence[int]) -> torch.Tensor:
    """(answer, vocabulary): what predicts each token of an answer to one row of `inputs`."""
    prompt, given = inputs["input_ids"], torch.tensor([answer[:-1]], dtype=torch.int64)
    longer = dict(inputs)
    for name, own in inputs.items():
        if torch.is_tensor(own) and own.shape[:2] == prompt.shape and "pixel" not in name:
            # A mask or a type for each token. The prompt ends in text, and the answer is text too.
            longer[name] = torch.cat([own, *[own[:, -1:]] * given.shape[1]], 1)
    longer["input_ids"] = torch.cat([prompt, given], 1)
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        longer["logits_to_keep"] = len(answer)
    logits: torch.Tensor = model(**on_the_device(model, longer), use_cache=False).logits
    return logits[0, -len(answer) :].float()
