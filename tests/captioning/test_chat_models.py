"""The plain path, on a tiny checkpoint of each family."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from simicl.captioning.chat_captioner import ChatCaptioner
from simicl.captioning.fine_tuning import Passes, accumulated_loss, fine_tune
from simicl.captioning.hyperparameters import PretrainedSettings
from simicl.captioning.model_folder import load_captioner, pretrained_captioner
from simicl.captioning.tree_captioner import TreeCaptioner
from simicl.core.errors import InputError
from simicl.curriculum.plan import Plan
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.source import prepare_photos
from simicl.scoring.second_opinion import SecondOpinion
from tests.captioning.test_pretrained import TRAIN, by_the_docs
from tests.tiny_chat_models import FAMILIES

pytestmark = pytest.mark.usefixtures("in_fp32")
SETTINGS = PretrainedSettings(prompt="Say.", max_tokens=8, max_pixels=64 * 64)
SIZES = {"red": (32, 32), "blue": (64, 32), "lime": (200, 300)}
ANSWERS = ("yes", "likelihood", "gain", "rival")


@pytest.fixture
def table(tmp_path):
    for colour, size in SIZES.items():
        Image.new("RGB", size, colour).save(tmp_path / f"{colour}.png")
    table = prepare_photos(tmp_path, [f"{colour}.png" for colour in SIZES])
    table.pairs["caption"] = list(SIZES)
    return table


def extractor(table, tiny_siglip, tmp_path_factory):
    def extract(name):
        folder = tmp_path_factory.mktemp("features")
        extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=1), folder, name)
        return ImageFeatures(folder)

    return extract


@pytest.fixture
def features_for(table, tiny_siglip, tmp_path_factory):
    return extractor(table, tiny_siglip, tmp_path_factory)


@pytest.fixture
def no_fast_path(monkeypatch):
    return lambda: monkeypatch.setattr("simicl.encoders.cached_vlm.FAMILY", ())


@pytest.mark.parametrize(
    "family",
    [f if f == "qwen2_5_vl" else pytest.param(f, marks=pytest.mark.slow) for f in FAMILIES],
)
def test_it_learns_a_few_pairs_and_peft_alone_writes_them(
    family, tiny_chat_model, table, features_for, no_fast_path, tmp_path, capsys
):
    no_fast_path()
    features, pairs = features_for(tiny_chat_model(family)), table.pairs.assign(bucket=1)
    changes = {"max_steps": 40, "min_steps_per_validation": 40, "learning_rate": 0.03}
    changes |= {"warmup_steps": 10, "average_decay": 0.5}
    validation = References(table.captions_by_image())
    trained, _ = fine_tune(
        Plan.of(pairs), features, validation, SETTINGS, TRAIN.model_copy(update=changes), 0
    )
    trained.save(tmp_path / "model")
    assert list(load_captioner(tmp_path / "model").caption_photos(table, 1).values()) == [*SIZES]
    ours = trained.caption(features, pairs["image"].tolist(), 3)
    assert [*ours.values()] == by_the_docs(tmp_path / "model", [tmp_path / i for i in ours], capsys)


@pytest.mark.parametrize("family", FAMILIES)
def test_loss_and_answers_are_those_of_transformers(
    family, tiny_chat_model, table, features_for, no_fast_path
):
    no_fast_path()
    name = tiny_chat_model(family)
    model, processor = (
        k.from_pretrained(name) for k in (AutoModelForImageTextToText, AutoProcessor)
    )
    one_view = {"internvl": "crop_to_patches", "smolvlm": "do_image_splitting"}.get(family)
    options = {"processor_kwargs": {one_view: False}} if one_view else {}
    options |= {"tokenize": True, "return_dict": True, "return_tensors": "pt"}

    def tokens(request, *answers):
        photo = {"type": "image", "image": Image.open(table.photos()[1].path)}
        turns = [{"role": "user", "content": [photo, {"type": "text", "text": request}]}]
        turns += [{"role": "assistant", "content": [{"type": "text", "text": a}]} for a in answers]
        return processor.apply_chat_template(turns, add_generation_prompt=not answers, **options)

    whole, start = tokens("Say.", "blue"), tokens("Say.").input_ids.shape[1]
    if family == "llava":
        whole.input_ids[0, -1] = processor.tokenizer.eos_token_id
    targets = whole.input_ids[0, start : None if family == "llava" else -1]  # without a line's end
    logits = model(**whole).logits[0, start - 1 :][: len(targets)]
    expected = torch.nn.functional.cross_entropy(logits, targets, reduction="sum").item()
    captioner = pretrained_captioner(CachedVlm(name), SETTINGS)
    losses = captioner.negative_log_likelihoods(table.pairs, features_for(name))
    assert losses[1] == pytest.approx(expected, 1e-4)

    asked = tokens(question := 'Does this image show "a sky"? Answer yes or no.')
    yes, no = (tokens(question, a).input_ids[0, asked.input_ids.shape[1]] for a in ("Yes", "No"))
    last, photo = model(**asked).logits[0, -1], table.photos()[1]
    spelled = " ".join(processor.tokenizer.get_added_vocab())
    answers = SecondOpinion(name).about([(photo, "a sky."), (photo, spelled)], *ANSWERS)
    assert answers[0][0] == pytest.approx((last[yes] - last[no]).item(), abs=1e-4)
    assert all(np.isfinite(own).all() for own in answers)
    assert np.count_nonzero(answers[2][0]) == 2

    captioner.add_adapter()
    adapted = [key for key, w in captioner.writer.named_parameters() if w.requires_grad]
    assert len(adapted) == 2 * 4 * 2 and not any("vis" in key for key in adapted)
    assert captioner.writer.model.is_activation_checkpointing


def compare_the_paths(name, table, features_for, no_fast_path, tolerance):
    settings = SETTINGS.model_copy(update={"max_pixels": 10**7})
    pairs = table.pairs.assign(level=1 + np.arange(len(table.pairs)), weight=0.5)
    claims = [(photo, "a child, in pink") for photo in table.photos()]
    results = []
    for kind in (TreeCaptioner, ChatCaptioner):
        features, captioner = features_for(name), pretrained_captioner(CachedVlm(name), settings)
        assert isinstance(captioner, kind)
        captions = captioner.caption_photos(table, 1)
        torch.manual_seed(0)
        captioner.add_adapter()
        passes = captioner.examples(pairs, features).passes(range(len(pairs)))
        (loss := accumulated_loss(captioner.writer.train(), Passes(passes, 1.0))).backward()
        weights = [w for w in captioner.writer.parameters() if w.requires_grad]
        gradient = torch.cat([w.grad.flatten() for w in weights])
        answers = np.column_stack(SecondOpinion(name).about(claims, *ANSWERS))
        results.append((captions, loss.item(), gradient, answers))
        no_fast_path()
    captions, losses, gradients, answers = zip(*results, strict=True)
    assert captions[0] == captions[1] and losses[0] == pytest.approx(losses[1], 1e-3)
    assert (gradients[0] - gradients[1]).norm() < 0.01 * gradients[1].norm()
    np.testing.assert_allclose(*answers, atol=tolerance)


def test_smolvlms_fast_path_agrees(tiny_chat_model, table, features_for, no_fast_path):
    compare_the_paths(tiny_chat_model("smolvlm"), table, features_for, no_fast_path, 0.02)


@pytest.mark.slow
def test_it_agrees_on_real_weights(shared, tiny_siglip, no_fast_path, tmp_path_factory):
    table = prepare_photos(shared / "flickr8k/images", ["1000268201_693b08cb0e.jpg"])
    table.pairs["caption"] = "A child in a pink dress ."
    features_for = extractor(table, tiny_siglip, tmp_path_factory)
    compare_the_paths(SETTINGS.pretrained, table, features_for, no_fast_path, 0.05)


def test_a_batch_of_photos_with_unequal_tokens_gives_each_ones_caption(tiny_chat_model, table):
    captioner = pretrained_captioner(base := CachedVlm(tiny_chat_model("qwen3_vl")), SETTINGS)
    lengths = []
    base.model.get_decoder().register_forward_hook(
        lambda _, __, output: lengths.append(output[0].shape[1])
    )
    alone = {}
    for part in range(3):
        alone |= captioner.caption_photos(table.share(part, 3), 1)
    prompts = [length for length in lengths if length > 1]
    assert np.diff(prompts).tolist() == [8 - 4, 15 - 8]  # uncapped, the last would have 228 tokens
    assert captioner.caption_photos(table, 1) == alone and len(set(alone.values())) > 1


@pytest.mark.parametrize("family", ["qwen2_5_vl", "smolvlm"])
def test_a_models_own_options_change_no_caption(family, tiny_chat_model, table, tmp_path, capsys):
    own = {"repetition_penalty": 9.0, "no_repeat_ngram_size": 1, "length_penalty": -3.0}
    own |= {"do_sample": True, "temperature": 0.7, "top_k": 1, "num_beams": 2, "max_length": 999}
    own |= {"suppress_tokens": list(range(40, 90)), "num_return_sequences": 2}
    file = shutil.copytree(tiny_chat_model(family), tmp_path / "own") / "generation_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | own | {"_from_model_config": False}))
    plain, other = (
        pretrained_captioner(CachedVlm(str(name)), SETTINGS)
        for name in (tiny_chat_model(family), file.parent)
    )
    assert other.writer.model.generation_config.repetition_penalty == 9
    for beam in (1, 3):
        assert (ours := other.caption_photos(table, beam)) == plain.caption_photos(table, beam)
    other.add_adapter()
    other.save(tmp_path / "model")
    assert [*ours.values()] == by_the_docs(tmp_path / "model", [tmp_path / i for i in ours], capsys)


def test_a_thinking_model_answers_at_once_and_one_with_no_template_is_refused(
    tiny_chat_model, tmp_path
):
    folder = shutil.copytree(tiny_chat_model("qwen3_vl"), tmp_path / "model")
    first, second, third = (
        (file := folder / "chat_template.jinja").read_text().split("assistant\\n")
    )
    file.write_text(f"{first}assistant<think></think>{second}assistant<think>{third}")
    assert CachedVlm(str(folder)).chat.prompt("Say.").endswith("assistant<think></think>")
    file.unlink()
    with pytest.raises(InputError, match="no chat template"):
        CachedVlm(str(folder))
    Path(folder, "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {}}))
    with pytest.raises(InputError, match="runs no model's own code"):
        CachedVlm(str(folder))
