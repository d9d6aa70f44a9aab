"""How unlikely a causal language model finds each caption."""

import threading
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from ..core.errors import InputError
from .loading import load_model, load_tokenizer
from .store import Arrays

TOKENS_AT_ONCE = 2048  # their logits take 400 MB with GPT-2's vocabulary


class LanguageModel:
    """In fp32 everywhere: GPT-2's logits lie near -100, where bf16 has steps of 0.5."""

    def __init__(self, folder: Path) -> None:
        self._model, _ = load_model(AutoModelForCausalLM, folder, "language model")
        self._tokenizer = load_tokenizer(folder)
        self._tokenizer_lock = threading.Lock()
        if self._tokenizer.bos_token_id is None:
            raise InputError(f"{folder} has no start token, so a first word cannot be scored.")

    def tokenize(self, captions: Sequence[str]) -> list[list[int]]:
        """Each after a start token, and cut to the model's context."""
        context = self._model.config.max_position_embeddings
        with self._tokenizer_lock:
            tokens = self._tokenizer(list(captions), add_special_tokens=False).input_ids
        return [[self._tokenizer.bos_token_id, *caption[:context]] for caption in tokens]

    @torch.inference_mode()
    def surprise(self, captions: Sequence[str]) -> Arrays:
        """`nll` (captions,): the negative log-likelihood, summed over the tokens."""
        rows = [torch.tensor(tokens) for tokens in self.tokenize(captions)]
        padded = pad_sequence(rows, batch_first=True, padding_value=-1).to(self._model.device)
        sums = []
        # Padding follows the words, so the causal mask hides it.
        for part in torch.split(padded, max(1, TOKENS_AT_ONCE // padded.shape[1])):
            logits = self._model(part[:, :-1].clamp(min=0), use_cache=False).logits
            losses = functional.cross_entropy(
                logits.flatten(0, 1), part[:, 1:].flatten(), ignore_index=-1, reduction="none"
            )
            sums.append(losses.view(len(part), -1).sum(1))
        return {"nll": torch.cat(sums).cpu().numpy()}
