"""The answers of vlm_judge.py from any vision-language model, in a pass for each."""

from collections.abc import Sequence
from typing import Any

import torch

from ..core.errors import InputError
from ..core.hardware import to_device
from ..pairs.photos import Photo
from .chat import Chat, answer_logits
from .questions import INSTRUCTION, as_claim, question_about, view_of
from .store import Arrays
from .vlm_judge import as_description, token_signals, word_arrays, word_numbers


class ChatJudge:
    def __init__(self, chat: Chat, model: Any) -> None:
        self._chat, self._model = chat, model
        self._yes, self._no = (chat.answer(word)[0][0] for word in ("Yes", "No"))
        if self._yes == self._no:
            raise InputError(f"{model.name_or_path} begins Yes and No alike, so it cannot judge.")

    @torch.inference_mode()
    def yes(self, photo: Photo, sentences: Sequence[str]) -> Arrays:
        picture, answers = view_of(photo), []
        for sentence in sentences:
            inputs = self._chat.inputs(question_about(sentence), [picture])
            (logits,) = answer_logits(self._model, inputs, [self._yes])
            answers.append(logits[self._yes] - logits[self._no])
        return {"yes": torch.stack(answers).cpu().numpy()}

    @torch.inference_mode()
    def words(self, photo: Photo, sentences: Sequence[str]) -> Arrays:
        prompts = [self._chat.inputs(INSTRUCTION, own) for own in ([view_of(photo)], [])]
        signals, owners = [], []
        for text in map(as_claim, sentences):
            tokens, ends = self._chat.answer(as_description(text))
            seeing, blind = (answer_logits(self._model, own, tokens) for own in prompts)
            signals.append(token_signals(seeing, blind, to_device(tokens, seeing.device)))
            owners.append(word_numbers(text, ends))
        return word_arrays(torch.cat(signals).cpu().numpy(), owners)
