"""Ask a vision-language model whether sentences fit a photo, and which of their words do not."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..pairs.sentences import LONGEST_PIECE, WORD
from .questions import INSTRUCTION, QUESTION, as_claim
from .store import Arrays, joined
from .vlm import Tree, Vlm, tree_states

WORDS_KEPT = 2 * LONGEST_PIECE  # of a sentence, in the arrays that are stored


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
        self._yes_and_no = [vlm.template(answer)[0] for answer in (" Yes", " No")]

    @torch.inference_mode()
    def judge(self, image_tokens: np.ndarray, sentences: Sequence[str]) -> Arrays:
        """For each sentence `yes`, the logit of Yes less No, and for each of its words:

        `likelihood`, its log-probability in a description of the photo; `gain`, what the photo
        adds to that; and `rival`, what the photo adds to the words that the model expects in its
        place (a Kullback-Leibler divergence). The places after the last word hold 0.
        """
        tree = Tree()
        photo = tree.grow(None, self._vlm.opening)[-1]
        question = tree.grow(photo, self._question)[-1]
        describing = [
            tree.grow(photo, self._instruction)[-1],
            tree.grow(None, self._blind_instruction)[-1],
        ]
        with self._tokenizer_lock:
            asked = [self._ask(tree, question, describing, text) for text in sentences]
        states = tree_states(self._vlm.model, [tree], image_tokens[None])[0]

        head = self._vlm.model.get_output_embeddings()
        yes, no = head.weight[self._yes_and_no].float()
        agreement = (states.float() @ (yes - no)).cpu().numpy()
        rows = []
        for own in asked:
            seeing, blind = head(states[own.with_photo + own.without_photo]).float().chunk(2)
            rows.append(word_arrays(seeing, blind, own.tokens, own.word_of_token))
        return {"yes": agreement[[own.answer for own in asked]], **joined(rows)}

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


def word_arrays(
    seeing: torch.Tensor, blind: torch.Tensor, tokens: list[int], word_of_token: list[int]
) -> Arrays:
    """One sentence's row of each, from the logits that predict it with the photo and without."""
    seeing, blind = seeing.log_softmax(-1), blind.log_softmax(-1)
    written = range(len(tokens)), tokens
    by_token = {
        "likelihood": seeing[written],
        "gain": (seeing - blind)[written],
        "rival": (seeing.exp() * (seeing - blind)).sum(1),
    }
    owners = np.array(word_of_token)
    counted = (owners >= 0) & (owners < WORDS_KEPT)
    by_word = {name: np.zeros((1, WORDS_KEPT), np.float32) for name in by_token}
    for name, values in by_token.items():
        np.add.at(by_word[name][0], owners[counted], values.cpu().numpy()[counted])
    return by_word
