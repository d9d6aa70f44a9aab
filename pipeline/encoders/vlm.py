"""A vision-language model of SmolVLM's family, which is asked whether sentences fit a photo.

All that is asked about one photo forms a tree of tokens, in which each token attends to its
ancestors alone. So one pass over the photo's tokens serves every question.
"""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from ..core.hardware import best_device, fastest_dtype
from ..pairs.photos import at_most_as_oblong
from ..pairs.sentences import LONGEST_PIECE, WORD
from .loading import load_model, load_tokenizer, reading
from .store import Arrays

QUESTION = ('Does this image show "', '"? Answer yes or no.')
INSTRUCTION = "Describe this image briefly."
WORDS_KEPT = 2 * LONGEST_PIECE  # of a sentence, in the arrays that are stored
LONGEST_SENTENCE = 400  # characters. Only text without words is longer, and it is cut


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


class Asked(NamedTuple):
    """Where in the tree the answers about one sentence are."""

    answer: int
    tokens: list[int]
    word_of_token: list[int]  # -1 for punctuation
    with_photo: list[int]  # the places that predict `tokens`
    without_photo: list[int]


class Vlm:
    def __init__(self, folder: Path) -> None:
        dtype = fastest_dtype(best_device())
        self._model, _ = load_model(AutoModelForImageTextToText, folder, "the model", dtype)
        with reading(folder, "vision-language model"):
            self._processor = AutoProcessor.from_pretrained(folder)
        self._tokenizer = load_tokenizer(folder)  # to which a caption is text, whatever it spells
        self._tokenizer_lock = threading.Lock()

        before, after = self._prompt("\0", with_photo=True).split("\0")
        blank = [Image.new("RGB", (64, 64))]
        self._opening = self._processor(
            text=before, images=blank, do_image_splitting=False
        ).input_ids[0]
        self._question = self._template(QUESTION[0])
        self._question_end = self._template(QUESTION[1] + after)
        self._instruction = self._template(INSTRUCTION + after)
        self._blind_instruction = self._template(self._prompt(INSTRUCTION, with_photo=False))
        self._yes_and_no = [self._template(answer)[0] for answer in (" Yes", " No")]

    def _prompt(self, text: str, with_photo: bool) -> str:
        content = [{"type": "image"}] * with_photo + [{"type": "text", "text": text}]
        turn = [{"role": "user", "content": content}]
        return str(self._processor.apply_chat_template(turn, add_generation_prompt=True))

    def _template(self, text: str) -> list[int]:
        return list(self._processor.tokenizer(text, add_special_tokens=False).input_ids)

    @torch.inference_mode()
    def image_tokens(self, photos: Sequence[Image.Image]) -> Arrays:
        """`tokens` (photos, tokens, width), of one square view of each."""
        views = [[at_most_as_oblong(photo, 100)] for photo in photos]
        inputs = self._processor.image_processor(
            views, do_image_splitting=False, return_tensors="pt"
        )
        output = self._model.get_image_features(**inputs.to(self._model.device))
        tokens = torch.stack(list(output.pooler_output))
        return {"tokens": tokens.half().cpu().numpy()}

    @torch.inference_mode()
    def judge(self, image_tokens: np.ndarray, sentences: Sequence[str]) -> Arrays:
        """For each sentence `yes`, the logit of Yes less No, and for each of its words:

        `likelihood`, its log-probability in a description of the photo; `gain`, what the photo
        adds to that; and `rival`, what the photo adds to the words that the model expects in its
        place (a Kullback-Leibler divergence). The places after the last word hold 0.
        """
        tree = Tree()
        photo = tree.grow(None, self._opening)[-1]
        question = tree.grow(photo, self._question)[-1]
        describing = [
            tree.grow(photo, self._instruction)[-1],
            tree.grow(None, self._blind_instruction)[-1],
        ]
        with self._tokenizer_lock:
            asked = [self._ask(tree, question, describing, text) for text in sentences]
        states = self._states(tree, image_tokens)

        head = self._model.get_output_embeddings()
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
        claim = self._tokenizer(text, add_special_tokens=False).input_ids
        answer = tree.grow(question, [*claim, *self._question_end])[-1]

        words = list(WORD.finditer(text))
        description = f" {text[0].upper()[0]}{text[1:]}"
        encoded = self._tokenizer(
            description, add_special_tokens=False, return_offsets_mapping=True
        )
        word_at = {at + 1: n for n, word in enumerate(words) for at in range(*word.span())}
        owners = [word_at.get(end - 1, -1) for _, end in encoded.offset_mapping]
        places = [[root, *tree.grow(root, encoded.input_ids[:-1])] for root in describing]
        return Asked(answer, encoded.input_ids, owners, *places)

    def _states(self, tree: Tree, image_tokens: np.ndarray) -> torch.Tensor:
        device, language_model = self._model.device, self._model.model.text_model
        tokens, allowed = torch.tensor(tree.tokens, device=device), tree.mask().to(device)
        inputs = language_model.get_input_embeddings()(tokens)
        inputs[tokens == self._model.config.image_token_id] = torch.tensor(image_tokens).to(inputs)
        output = language_model(
            inputs_embeds=inputs[None],
            attention_mask=allowed[None, None],
            position_ids=allowed.sum(1)[None] - 1,
            use_cache=False,
        )
        states: torch.Tensor = output.last_hidden_state[0]
        return states
