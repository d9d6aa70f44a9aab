"""Ask a vision-language model whether sentences fit a photo, and which of their words do not."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..pairs.sentences import LONGEST_PIECE, WORD
from .store import Arrays
from .vlm import Tree, Vlm, tree_states

QUESTION = ('Does this image show "', '"? Answer yes or no.')
INSTRUCTION = "Describe this image briefly."
WORDS_KEPT = 2 * LONGEST_PIECE  # of a sentence, in the arrays that are stored
LONGEST_SENTENCE = 400  # characters. Only text without words is longer, and it is cut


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
        words = np.zeros((3, len(sentences), WORDS_KEPT), np.float32)
        for own, likelihood, gain, rival in zip(asked, *words, strict=True):
            logits = head(states[own.with_photo + own.without_photo]).float().log_softmax(-1)
            seeing, blind = logits.chunk(2)
            written = range(len(seeing)), own.tokens
            by_token = (
                seeing[written],
                (seeing - blind)[written],
                (seeing.exp() * (seeing - blind)).sum(1),
            )
            owners = np.array(own.word_of_token)
            counted = (owners >= 0) & (owners < WORDS_KEPT)
            for sums, values in zip((likelihood, gain, rival), by_token, strict=True):
                np.add.at(sums, owners[counted], values.cpu().numpy()[counted])
        by_word = dict(zip(("likelihood", "gain", "rival"), words, strict=True))
        return {"yes": agreement[[own.answer for own in asked]], **by_word}

    def _ask(self, tree: Tree, question: int, describing: list[int], text: str) -> Asked:
        text = " ".join(text.split())[:LONGEST_SENTENCE]
        text = text.rstrip(" .") or text
        claim = self._vlm.tokenizer(text, add_special_tokens=False).input_ids
        answer = tree.grow(question, [*claim, *self._question_end])[-1]

        words = list(WORD.finditer(text))
        description = f" {text[0].upper()[0]}{text[1:]}"
        encoded = self._vlm.tokenizer(
            description, add_special_tokens=False, return_offsets_mapping=True
        )
        word_at = {at + 1: n for n, word in enumerate(words) for at in range(*word.span())}
        owners = [word_at.get(end - 1, -1) for _, end in encoded.offset_mapping]
        places = [[root, *tree.grow(root, encoded.input_ids[:-1])] for root in describing]
        return Asked(answer, encoded.input_ids, owners, *places)
