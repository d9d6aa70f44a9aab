import pytest

from simicl.pairs.replies import answer_of


@pytest.mark.parametrize(
    "reply",
    [
        "<think>\nIt has four legs.\n</think>\n\na dog runs",
        "It has four legs.\n</think>\n\na dog runs<|im_end|>\n<|endoftext|>",
        "<think>One.</think><think>Two.</think><answer>a dog runs</answer>",
        "<think>Hm.</think><|begin_of_box|>a dog<|end_of_box|> runs",
        "<Thinking>Hm.</Thinking> a dog runs",
        "<seed:think>Hm.</seed:think>a dog runs",
        "[THINK]Hm.[/THINK]a dog runs</s>",
        "◁think▷Hm.◁/think▷a dog runs",
        "<|channel>thought\nHm.<channel|>a dog runs<turn|>",
        "<unused94>thought\nHm.<unused95>a dog runs<end_of_turn>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"
        "a dog runs<|return|>",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>a dog runs<|END_RESPONSE|>",
        "<s> a dog runs</s><pad><pad>",
        "<start> a dog runs <end>",
        " a dog runs<end_of_utterance>",
        "a dog runs<\uff5cend▁of▁sentence\uff5c>",
        "<|im_start|>user\nDescribe.<|im_end|>\n<|im_start|>assistant\na dog runs<|im_end|>",
        "<|start_header_id|>assistant<|end_header_id|>\n\na dog runs<|eot_id|>",
    ],
)
def test_the_answer_is_found(reply):
    assert answer_of(reply) == "a dog runs"


@pytest.mark.parametrize(
    "reply", ["<think>It has four", "\n[THINK]It has", "Hm.</think>", "<|im_end|>", ""]
)
def test_a_reply_without_an_answer_is_empty(reply):
    assert answer_of(reply) == ""


@pytest.mark.parametrize(
    "caption",
    [
        "a <unk> on a <unk>",
        "a sign says a < b and c > d",
        " I think it is  a dog.\nIt runs. ",
        "<b>an assistant\nat work</b>",
        "a <|> b",
    ],
)
def test_an_ordinary_caption_is_unchanged(caption):
    assert answer_of(caption) == caption
