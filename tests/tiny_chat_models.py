"""Vision-language models with the real architectures and processors, and random weights.

Each template lays a turn out as its family's does.
"""

import functools

import pytest

from tests.tiny_models import SMALL, byte_vocabulary

FAMILIES = ["qwen2_5_vl", "qwen3_vl", "gemma3", "internvl", "llava", "smolvlm"]
TEXT = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.2}
VISION = SMALL | {"num_hidden_layers": 1, "image_size": 32, "patch_size": 8}
VISION |= {"initializer_range": 0.2}
IM = ["<|im_start|>", "<|im_end|>"]


def template(image, user, assistant, end, start=""):
    def quoted(text):
        return "{{ '" + text.replace("\n", "\\n") + "' }}"

    parts = "{% for part in turn.content %}{% if part.type == 'image' %}" + quoted(image)
    parts += "{% else %}{{ part.text }}{% endif %}{% endfor %}"
    return (
        f"{quoted(start)}{{% for turn in messages %}}{{% if turn.role == 'user' %}}"
        f"{quoted(user)}{parts}{quoted(end)}{{% else %}}"
        f"{quoted(assistant)}{parts}{quoted(end)}{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{quoted(assistant.rstrip(' '))}{{% endif %}}"
    )


def im_template(image):
    return template(image, "<|im_start|>user\n", "<|im_start|>assistant\n", "<|im_end|>\n")


def tokenizer_with(*special, adds_start=False, **named):
    from transformers import GPT2Tokenizer

    merges = [("\u0120", "Y"), ("\u0120", "N")]
    vocabulary = byte_vocabulary("<pad>", "<s>", "</s>", *map("".join, merges))
    ends = {"pad_token": "<pad>", "unk_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    tokenizer = GPT2Tokenizer(
        vocabulary, merges, add_bos_token=adds_start, extra_special_tokens=named, **ends
    )
    tokenizer.add_tokens(list(special), special_tokens=True)
    ids = {"pad_token_id": 512, "bos_token_id": 513, "eos_token_id": 514}
    return tokenizer, TEXT | ids | {"vocab_size": len(tokenizer)}


def _qwen(t, name, videos, vision, **more):
    marks = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
    tokenizer, text = tokenizer_with(*IM, *marks)
    size = {"shortest_edge": 16 * 16, "longest_edge": 1024 * 1024}
    processor = getattr(t, f"{name}Processor")(
        t.Qwen2VLImageProcessor(patch_size=8, size=size),
        tokenizer,
        videos,
        chat_template=im_template("".join(marks[:3])),
    )
    keys = [f"{key}_token_id" for key in ("vision_start", "image", "vision_end", "video")]
    rope = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [4, 2, 2]}
    vision |= {"depth": 2, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
    return processor, getattr(t, f"{name}Config")(
        text_config=text | {"rope_parameters": rope} | more,
        vision_config=vision | {"patch_size": 8, "out_hidden_size": 32, "initializer_range": 0.2},
        **dict(zip(keys, tokenizer.convert_tokens_to_ids(marks), strict=True)),
    )


def qwen2_5_vl(t):
    vision = {"window_size": 32, "fullatt_block_indexes": [1]}
    return _qwen(t, "Qwen2_5_VL", t.Qwen2VLVideoProcessor(), vision)


def qwen3_vl(t):
    vision = {"num_position_embeddings": 16, "deepstack_visual_indexes": [0]}
    return _qwen(t, "Qwen3VL", t.Qwen3VLVideoProcessor(), vision, head_dim=16)


def gemma3(t):
    marks = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
    marks["image_token"] = "<image_soft_token>"
    tokenizer, text = tokenizer_with("<start_of_turn>", "<end_of_turn>", adds_start=True, **marks)
    turns = "<start_of_turn>user\n", "<start_of_turn>model\n", "<end_of_turn>\n"
    processor = t.Gemma3Processor(
        t.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer,
        template("<start_of_image>", *turns, start="<s>"),
        image_seq_length=4,
    )
    return processor, t.Gemma3Config(
        text_config=text | {"head_dim": 16, "query_pre_attn_scalar": 16},
        vision_config=VISION,
        mm_tokens_per_image=4,
        **{f"{key}_index": tokenizer.convert_tokens_to_ids(mark) for key, mark in marks.items()},
    )


def internvl(t):
    marks = {"start_image_token": "<img>", "end_image_token": "</img>", "video_token": "<video>"}
    tokenizer, text = tokenizer_with(*IM, context_image_token="<IMG_CONTEXT>", **marks)
    processor = t.InternVLProcessor(
        t.GotOcr2ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer,
        t.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=im_template("<IMG_CONTEXT>\n"),
    )
    return processor, t.InternVLConfig(
        text_config=text | {"model_type": "qwen2"},
        vision_config=VISION,
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )


def llava(t):
    """Its template has no token for an answer's end."""
    tokenizer, text = tokenizer_with("<image>", adds_start=True)
    processor = t.LlavaProcessor(
        t.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        chat_template=template("<image>\n", "USER: ", "ASSISTANT: ", " "),
        num_additional_image_tokens=1,
    )
    return processor, t.LlavaConfig(
        text_config=text | {"model_type": "llama"},
        vision_config=VISION | {"model_type": "clip_vision_model"},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
    )


def smolvlm(t):
    marks = ["<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>"]
    tokenizer, text = tokenizer_with(*marks)
    processor = t.SmolVLMProcessor(
        t.SmolVLMImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32}),
        tokenizer,
        t.SmolVLMVideoProcessor(),
        image_seq_len=4,
        chat_template=template("<image>", "User:", "Assistant: ", "<end_of_utterance>\n"),
    )
    return processor, t.SmolVLMConfig(
        text_config=text | {"model_type": "llama"},
        vision_config=VISION,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=512,
        scale_factor=2,
    )


@pytest.fixture(scope="session")
def tiny_chat_model(tmp_path_factory):
    """The folder of one of FAMILIES."""

    @functools.cache
    def build(family):
        import torch
        import transformers

        folder = tmp_path_factory.mktemp(f"tiny-{family}")
        processor, config = globals()[family](transformers)
        processor.save_pretrained(folder)
        torch.manual_seed(0)
        model = transformers.AutoModelForImageTextToText.from_config(config)
        for weight in model.parameters():
            weight.data += 0.1 * torch.randn_like(weight)
        model.save_pretrained(folder)
        return str(folder)

    return build
