"""A chat model's answer, without its reasoning and its special tokens."""

import re

# What begins and what ends the reasoning. A chat template may write the beginning into the prompt.
_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_REASONING_MARKS = (
    (f"<{_TAG}>", f"</{_TAG}>"),  # Qwen, DeepSeek, GLM and most others
    (r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    (r"<\|channel>thought|<unused94>", r"<channel\|>|<unused95>"),  # Gemma
    (r"<\|channel\|>analysis", r"<\|channel\|>final<\|message\|>"),  # gpt-oss
    (r"<\|(?:begin_of_thought|start_thinking)\|>", r"<\|end_(?:of_thought|thinking)\|>"),
)
_BEGINNING, _END = (
    re.compile("|".join(marks), re.IGNORECASE) for marks in zip(*_REASONING_MARKS, strict=True)
)
_TOKEN = (
    r"<[|\uff5c][^\s<>]+[|\uff5c]>|<\|turn>|<turn\|>|</?answer>|</?s>"
    r"|<(?:bos|sos|eos|pad|start|end|(?:start|end)_of_\w+)>"
    r"|\[(?:CLS|SEP|PAD|BOS|EOS)\]|\b(?:start|end)seq\b"  # of small captioners
)
_SPECIAL_TOKENS = re.compile(rf"(?:{_TOKEN})(?:\s*(?:{_TOKEN}))*\s*", re.IGNORECASE)
# A whole conversation, decoded with its special tokens, up to where the model speaks.
_EARLIER_TURNS = re.compile(
    rf"\A\s*(?=<).*?(?:(?:{_TOKEN})(?:assistant|model)(?:\n|<\|end_header_id\|>)|<\|assistant\|>)",
    re.DOTALL,
)


def answer_of(reply: str) -> str:
    """Empty if the reasoning never ended. Text without such marks comes back as it is."""
    answer = _END.split(_EARLIER_TURNS.sub("", reply))[-1]
    answer = _BEGINNING.split(answer)[0]
    return without_tokens(answer if answer == reply else answer.strip())


def without_tokens(text: str) -> str:
    """References often have the ones that a captioner puts around a sentence, too."""
    parts = _SPECIAL_TOKENS.split(text)
    return " ".join(part.strip() for part in parts).strip() if parts[1:] else text
