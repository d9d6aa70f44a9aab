"""SmolVLM with an adapter on the answer alone, which peft calls an activated LoRA.

Nothing before the answer then changes, so a step reads the photo's stored keys and values and
computes only the caption's tokens.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import peft
import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from ..core.hardware import at_once, to_device
from ..encoders.cached_vlm import CachedVlm
from ..encoders.features import ImageFeatures
from ..encoders.photo_keys import PhotoKeys
from .batch import Grouping
from .caption_trees import TOKENS_AT_ONCE
from .examples import Examples, Pass
from .hyperparameters import PretrainedSettings
from .task import parts_of
from .tree_captioner import TreeCaptioner, TreeWriter

LEAD = 2  # the prompt's last tokens, from which on the adapter acts
ATTENTION = "simicl_packed"


def _attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    answers: "Answers | None" = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """All other layers take the answers end to end, and so spend nothing on padding."""
    if answers is None:  # as in `generate`
        return sdpa_attention_forward(module, query, key, value, mask, **options)

    def in_rows(packed: Tensor) -> Tensor:  # (answers, heads, longest, width)
        rows = answers.rows.pad(packed[0].transpose(0, 1).flatten(1))
        return torch.unflatten(rows, 2, (packed.shape[1], -1)).transpose(1, 2)

    stored_keys, stored_values = answers.past[module.layer_idx]
    kind = torch.float32 if query.is_cpu else query.dtype  # a CPU's bf16 kernel is the slower
    key = torch.cat([stored_keys, in_rows(key)], 2).to(kind)
    value = torch.cat([stored_values, in_rows(value)], 2).to(kind)
    # The heads that share their keys are taken as one longer head, which saves copying the keys.
    queries, sharing = in_rows(query).to(kind), query.shape[1] // key.shape[1]
    folded = queries.reshape(*key.shape[:2], -1, key.shape[3])
    assert mask is not None
    mixed = torch.nn.functional.scaled_dot_product_attention(
        folded, key, value, mask.repeat(1, 1, sharing, 1), scale=options["scaling"]
    )
    mixed = mixed.reshape(queries.shape).transpose(1, 2).to(query.dtype)
    return answers.rows.pack(mixed)[None, : query.shape[2]], None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


@dataclass(frozen=True)
class Answers(Pass):
    inputs: list[list[int]]  # each pair's lead, and its targets but the last
    rows: Grouping
    past: Tensor  # (layers, 2, pairs, heads, prompt, width)


class AnswerExamples(Examples):
    def __init__(
        self, pairs: pd.DataFrame, features: ImageFeatures, captioner: "AnswerCaptioner"
    ) -> None:
        vlm = captioner.base.vlm
        super().__init__(pairs, features, captioner.settings, vlm.answer_tokens, vlm.end_token)
        self._prompts = [*map(vlm.prompt_tokens, self.requests)]
        self._tokens, self._keys = features.tokens, captioner.keys

    def passes(self, pairs: Sequence[int] | np.ndarray) -> Iterator[Answers]:
        pairs = np.asarray(pairs)
        most = max(1, at_once(**TOKENS_AT_ONCE) // (LEAD + self.tokens_of_pair[pairs].max()))
        for level, prompt in enumerate(self._prompts):
            for part in parts_of(pairs[self.level_of_pair[pairs] == level], most):
                inputs = [[*prompt[-LEAD:], *self.targets[pair][:-1]] for pair in part]
                past = self._keys.of(prompt[:-LEAD], self._tokens[self.row_of_pair[part]], True)
                rows = Grouping.of_sizes(np.array([*map(len, inputs)]), past.device)
                own = part.tolist()
                yield Answers(own, *self.targets_and_weights(own), inputs, rows, past)


class AnswerWriter(TreeWriter):
    def predicting_states(self, answers: Pass) -> Tensor:
        assert isinstance(answers, Answers)
        device, before = answers.past.device, answers.past.shape[4]
        positions = np.concatenate([np.arange(len(own)) for own in answers.inputs])
        longest = answers.rows.token_at_slot.shape[1]
        causal = torch.ones(longest, before + longest, dtype=torch.bool, device=device).tril(before)
        states: Tensor = self.model.model.text_model(
            input_ids=to_device(np.concatenate(answers.inputs)[None], device),
            position_ids=to_device(before + positions[None], device),
            attention_mask=causal[None, None],
            use_cache=False,
            answers=answers,
        ).last_hidden_state[0]
        return states.index_select(0, to_device(np.flatnonzero(positions >= LEAD - 1), device))


class AnswerCaptioner(TreeCaptioner):
    adapted_layers = r".*text_model.*\.\w+_proj"

    def __init__(self, base: CachedVlm, settings: PretrainedSettings) -> None:
        super().__init__(base, settings)
        self.keys, frozen = PhotoKeys(base), base.vlm.model
        # peft changes a model in place, and the keys need it as it came. The weights are shared.
        self.writer = AnswerWriter(copy.deepcopy(frozen, {id(w): w for w in frozen.parameters()}))
        self.writer.model.model.text_model.config._attn_implementation = ATTENTION

    def examples(self, pairs: pd.DataFrame, features: ImageFeatures) -> Examples:
        return AnswerExamples(pairs, features, self)

    def saved_config(self) -> peft.LoraConfig:
        """peft must be told where the adapter starts. Here it never sees an earlier token."""
        lead = self.base.vlm.prompt_tokens(self.settings.prompt)[-LEAD:]
        return replace(self.adapter_config(), alora_invocation_tokens=lead, task_type="CAUSAL_LM")

    def _written(
        self, count: int, tokens_of: Callable[[slice], np.ndarray], beam: int, recur: bool
    ) -> Iterator[str]:
        """Greedily, since peft cannot search such an adapter with beams."""
        return super()._written(count, tokens_of, 1, recur)

    def _cache(self, prompt: list[int], image_tokens: np.ndarray, recur: bool) -> DynamicCache:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(self.keys.of(prompt[:-LEAD], image_tokens, recur)):
            cache.update(keys, values, layer)
        return cache
