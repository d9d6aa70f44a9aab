"""Ask a vision-language model whether sentences fit a photo, and which of their words do not."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..core.hardware import to_device
from ..pairs.sentences import LONGEST_PIECE, WORD
from .feeding import Arrays, chunks
from .questions import INSTRUCTION, QUESTION, as_claim
from .vlm import Tree, Vlm, tree_states

WORDS_KEPT = 2 * LONGEST_PIECE  # of a sentence, in the arrays that are stored
SIGNALS = ("likelihood", "gain", "rival")
TOKENS_AT_ONCE = 256  # each has two rows of logits, as long as the vocabulary


class Asked(NamedTuple):
    """Where in the tree the answers about one sentence are."""

    answer: int
    tokens: list[int]
    word_of_token: list[int]  # -1 for punctuation
    with_photo: list[int]  # the places that predict `tokens`
    without_photo: list[int]


class Judge:
    def __init__(self, vlm: Vlm) -> None:
        self._vlm, self._tokenizer_lock = vlm, threading.Lock()
        self._question = vlm.template(QUESTION[0])
        self._question_end = vlm.template(QUESTION[1] + vlm.after_request)
        self._instruction = vlm.template(INSTRUCTION + vlm.after_request)
        self._blind_instruction = vlm.template(vlm.prompt(INSTRUCTION, with_photo=False))
        self._head = vlm.model.get_output_embeddings()
        yes, no = (self._head.weight[vlm.template(word)[0]].detach() for word in (" Yes", " No"))
        self._yes_less_no = yes.float() - no.float()

    @torch.inference_mode()
    def judge(self, image_tokens: np.ndarray, sentences: Sequence[Sequence[str]]) -> Arrays:
        """Some photos' sentences in one pass, with one wait for the device.

        For each sentence `yes`, the logit of Yes less No, and for each of its words:

        `likelihood`, its log-probability in a description of the photo; `gain`, what the photo
        adds to that; and `rival`, what the photo adds to the words that the model expects in its
        place (a Kullback-Leibler divergence). The places after the last word hold 0.
        """
        trees, asked = zip(*map(self._tree, sentences), strict=True)
        states = tree_states(self._vlm.model, trees, image_tokens)
        answers, predictions = [], []
        for number, of_photo in enumerate(asked):
            start = number * states.shape[1]
            for own in of_photo:
                answers.append(start + own.answer)
                places = zip(own.with_photo, own.without_photo, own.tokens, strict=True)
                predictions += [(start + one, start + other, token) for one, other, token in places]

        states = states.flatten(0, 1)
        results = [states[to_device(answers, states.device)].float() @ self._yes_less_no]
        for part in chunks(predictions, TOKENS_AT_ONCE):
            columns = to_device(part, states.device).T
            seeing, blind = self._head(states[columns[:2]]).float()
            results.append(token_signals(seeing, blind, columns[2]).flatten())
        yes, signals = np.split(torch.cat(results).cpu().numpy(), [len(answers)])

        owners = [own.word_of_token for of_photo in asked for own in of_photo]
        return {"yes": yes, **word_arrays(signals.reshape(len(predictions), -1), owners)}

    def _tree(self, sentences: Sequence[str]) -> tuple[Tree, list[Asked]]:
        tree = Tree()
        photo = tree.grow(None, self._vlm.opening)[-1]
        question = tree.grow(photo, self._question)[-1]
        describing = [
            tree.grow(photo, self._instruction)[-1],
            tree.grow(None, self._blind_instruction)[-1],
        ]
        with self._tokenizer_lock:
            return tree, [self._ask(tree, question, describing, text) for text in sentences]

    def _ask(self, tree: Tree, question: int, describing: list[int], text: str) -> Asked:
        text = as_claim(text)
        claim = self._vlm.tokenizer(text, add_special_tokens=False).input_ids
        answer = tree.grow(question, [*claim, *self._question_end])[-1]

        encoded = self._vlm.tokenizer(
            f" {as_description(text)}", add_special_tokens=False, return_offsets_mapping=True
        )
        owners = word_numbers(text, [end - 2 for _, end in encoded.offset_mapping])
        places = [[root, *tree.grow(root, encoded.input_ids[:-1])] for root in describing]
        return Asked(answer, encoded.input_ids, owners, *places)


def as_description(text: str) -> str:
    return text[0].upper()[0] + text[1:]


def word_numbers(text: str, places: Sequence[int]) -> list[int]:
    """Of the words at these places in `text`, and -1 for punctuation."""
    word_at = {at: n for n, word in enumerate(WORD.finditer(text)) for at in range(*word.span())}
    return [word_at.get(place, -1) for place in places]


def token_signals(seeing: torch.Tensor, blind: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """(tokens, SIGNALS), from the logits that predict them with the photo and without."""
    seeing = seeing.log_softmax(-1)
    gain, written = seeing - blind.log_softmax(-1), tokens[:, None]
    rival = (seeing.exp() * gain).sum(1, keepdim=True)
    return torch.cat([seeing.gather(1, written), gain.gather(1, written), rival], 1)


def word_arrays(signals: np.ndarray, word_of_token: Sequence[Sequence[int]]) -> Arrays:
    """A row for each sentence, from the signals of their tokens in a row."""
    sentences = np.repeat(np.arange(len(word_of_token)), list(map(len, word_of_token)))
    words = np.concatenate(word_of_token)
    counted = (words >= 0) & (words < WORDS_KEPT)
    sums = np.zeros((len(word_of_token), WORDS_KEPT, len(SIGNALS)), np.float32)
    np.add.at(sums, (sentences[counted], words[counted]), signals[counted])
    return {name: sums[..., column] for column, name in enumerate(SIGNALS)}
