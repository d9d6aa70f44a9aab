"""Checkpoints with the real architectures, files and key layouts, and random weights."""

import json

import pytest

pytest_plugins = ["tests.tiny_chat_models"]

SMALL = {"hidden_size": 16, "intermediate_size": 32}
SMALL |= {"num_hidden_layers": 2, "num_attention_heads": 2}


def byte_vocabulary(*more):
    from tokenizers.pre_tokenizers import ByteLevel

    alphabet = sorted(ByteLevel.alphabet())
    tokens = [*alphabet, *(letter + "</w>" for letter in alphabet), *more]
    return {token: number for number, token in enumerate(tokens)}


@pytest.fixture(scope="session")
def tiny_siglip(tmp_path_factory):
    """A checkpoint with SigLIP's real architecture, files and tokenizer, and random weights."""
    import sentencepiece
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-siglip")
    colours = ["red", "green", "blue", "yellow"]
    sentences = [f"it is a plain {colour} square photo 0123456789" for colour in colours]
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=file,
            model_type="char",
            **{"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2},
        )
    tokenizer = transformers.SiglipTokenizer(str(folder / "spiece.model"), model_max_length=64)
    images = transformers.SiglipImageProcessor(size={"height": 40, "width": 40})
    transformers.SiglipProcessor(images, tokenizer).save_pretrained(folder)

    config = transformers.SiglipConfig(
        text_config=SMALL | {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": 1},
        vision_config=SMALL | {"image_size": 40, "patch_size": 8},
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_open_clip(tmp_path_factory):
    """A folder as on the hub. Its architecture is also known as `tiny-clip`."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("tiny-open-clip")
    config = {
        "embed_dim": 8,
        "vision_cfg": {
            "image_size": 32,
            "layers": 2,
            "width": 16,
            "head_width": 8,
            "patch_size": 8,
        },
        "text_cfg": {"context_length": 20, "width": 12, "heads": 2, "layers": 2},
    }
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    registered = tmp_path_factory.mktemp("open-clip-configs") / "tiny-clip.json"
    registered.write_text(json.dumps(config))
    open_clip.add_model_config(registered)
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    return folder


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-clip")
    vocabulary = byte_vocabulary("<|startoftext|>", "<|endoftext|>")
    tokenizer = transformers.CLIPTokenizer(vocabulary, [], model_max_length=20)
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    transformers.CLIPProcessor(images, tokenizer).save_pretrained(folder)
    text = {"vocab_size": 514, "bos_token_id": 512, "eos_token_id": 513}
    config = transformers.CLIPConfig(
        text_config=SMALL | text | {"max_position_embeddings": 20},
        vision_config=SMALL | {"image_size": 32, "patch_size": 8},
        projection_dim=8,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_vilt(tmp_path_factory):
    """As dandelin/vilt-b32-finetuned-coco: a one-logit head, and processor files."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-vilt")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "red", "blue", "it", "is", "square"]
    tokenizer = transformers.BertTokenizer({word: number for number, word in enumerate(words)})
    images = transformers.ViltImageProcessor(size={"shortest_edge": 32}, size_divisor=8)
    transformers.ViltProcessor(images, tokenizer).save_pretrained(folder)
    config = transformers.ViltConfig(
        **SMALL, vocab_size=len(words), image_size=32, patch_size=8, initializer_range=0.3
    )
    torch.manual_seed(0)
    model = transformers.ViltForImageAndTextRetrieval(config)
    torch.nn.init.normal_(model.vilt.embeddings.position_embeddings)
    model.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_detr(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-detr")
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"]
    )
    sizes = {"layers": 1, "ffn_dim": 16, "attention_heads": 2}
    config = transformers.DetrConfig(
        **{f"{half}_{key}": size for half in ("encoder", "decoder") for key, size in sizes.items()},
        **{"d_model": 16, "num_queries": 12, "num_labels": 5, "init_std": 0.5},
        backbone_config=backbone,
    )
    torch.manual_seed(0)
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-gpt2")
    transformers.GPT2Tokenizer(byte_vocabulary("<|endoftext|>"), []).save_pretrained(folder)
    sizes = {"vocab_size": 513, "n_positions": 64, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(
        **sizes, bos_token_id=512, eos_token_id=512, initializer_range=0.3
    )
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    """As SmolVLM: Idefics3's architecture and processor, with its chat template."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-vlm")
    merges = [("\u0120", "Y"), ("\u0120", "N"), ("r", "e"), ("re", "d")]
    tokenizer = transformers.GPT2Tokenizer(
        byte_vocabulary("<|endoftext|>", *map("".join, merges)), merges, pad_token="<|endoftext|>"
    )
    template = (
        "User:{% for part in messages[0].content %}{{ '<image>' if part.type == 'image' else "
        "' ' * loop.first + part.text }}{% endfor %}<end_of_utterance>\nAssistant:"
    )
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 32}}
    tokenizer.add_special_tokens({"additional_special_tokens": ["<global-img>"]})
    processor = transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessor(**sizes),
        tokenizer,
        image_seq_len=4,
        chat_template=template,
    )
    processor.save_pretrained(folder)
    text = {"model_type": "llama", "vocab_size": len(tokenizer), "initializer_range": 0.3}
    shared_keys = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.Idefics3Config(
        text_config=SMALL | text | {"pad_token_id": 512} | shared_keys,
        vision_config=SMALL | {"image_size": 32, "patch_size": 8},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=512,
        scale_factor=2,
    )
    torch.manual_seed(0)
    model = transformers.Idefics3ForConditionalGeneration(config)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return str(folder)
