import json
import re
import shutil
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import peft
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from simicl.captioning import caption_trees
from simicl.captioning.fine_tuning import Passes, accumulated_loss, fine_tune
from simicl.captioning.hyperparameters import PretrainedSettings, TrainSettings
from simicl.captioning.model_folder import load_captioner, pretrained_captioner
from simicl.captioning.pretrained import ADAPTER_WEIGHTS
from simicl.core.errors import InputError
from simicl.curriculum.plan import Plan
from simicl.encoders import photo_keys
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.source import prepare_photos

pytestmark = pytest.mark.usefixtures("in_fp32")
DOC = Path(__file__).parents[2] / "docs/captioner.md"
SETTINGS = PretrainedSettings(prompt="Caption it.", max_tokens=30)
TRAIN = TrainSettings(
    batch_pairs=6,
    learning_rate=0.01,
    warmup_steps=2,
    weight_decay=0.0,
    label_smoothing=0.0,
    max_gradient_norm=1.0,
    average_decay=0.9,
    min_steps_per_validation=6,
    patience=9,
    max_steps=12,
)


@pytest.fixture
def features(table, tiny_siglip, tiny_vlm, tmp_path):
    settings = FeatureSettings(encoder=tiny_siglip, grid=1)
    extract_features(table, settings, tmp_path / "features", tiny_vlm)
    return ImageFeatures(tmp_path / "features")


@pytest.fixture(params=["whole", "answer"])
def settings(request):
    return SETTINGS.model_copy(update={"adapt": request.param})


def with_random_adapter(name, folder, settings=SETTINGS, deviation=0.2):
    captioner = pretrained_captioner(CachedVlm(name), settings)
    torch.manual_seed(0)
    captioner.add_adapter()
    for key, weight in captioner.writer.named_parameters():
        if "lora_B" in key:
            torch.nn.init.normal_(weight, std=deviation)
    captioner.save(folder)
    return captioner


@pytest.fixture
def tuned(tiny_vlm, tmp_path, settings):
    return with_random_adapter(tiny_vlm, tmp_path / "model", settings)


def by_the_docs(folder, photos, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", DOC.read_text(), re.S)
    capsys.readouterr()
    captions = []
    for photo in photos:
        exec(code, {"folder": str(folder), "photo": photo})
        captions.append(" ".join(capsys.readouterr().out.split()))
    return captions


@pytest.mark.parametrize("tokens_at_once", [1024, 130, 15])
def test_loss_and_gradients_are_those_of_peft_over_pixels(
    table, features, tuned, tiny_vlm, tmp_path, monkeypatch, tokens_at_once
):
    monkeypatch.setitem(caption_trees.TOKENS_AT_ONCE, "on_cpu", tokens_at_once)
    pairs = table.pairs.iloc[[0, 1, 2, 3, 7]].assign(level=[1, 2, 1, 1, 1])
    pairs["caption"] = ["A red square.", "Red, red", "Photo 0", "Green", "It is blue!"]
    processor = AutoProcessor.from_pretrained(tiny_vlm)
    base = AutoModelForImageTextToText.from_pretrained(tiny_vlm)
    plain = peft.PeftModel.from_pretrained(base, tmp_path / "model", is_trainable=True)
    sums, counts = [], []
    for image, caption, level in pairs[["image", "caption", "level"]].itertuples(index=False):
        request = SETTINGS.prompt + " Roughness: 1." * (level - 1)
        prompt = f"User:<image>{request}<end_of_utterance>\nAssistant:"
        photo = {"images": [Image.open(table.photo_folder / image)], "do_image_splitting": False}
        inputs = processor(
            text=f"{prompt} {caption}<end_of_utterance>", **photo, return_tensors="pt"
        )
        labels, start = inputs.input_ids.clone(), len(processor(text=prompt, **photo).input_ids[0])
        labels[:, :start] = -100
        counts.append(labels.shape[1] - start)
        sums.append(plain(**inputs, labels=labels).loss * counts[-1])
    (expected := sum(sums) / sum(counts)).backward()

    passes = list(tuned.examples(pairs, features).passes(range(5)))
    assert {1024: len(passes) <= 2, 130: len(passes) > 1, 15: len(passes) == 5}[tokens_at_once]
    (loss := accumulated_loss(tuned.writer, Passes(passes, 1 / sum(counts)))).backward()
    torch.testing.assert_close(loss, expected, rtol=1e-3, atol=0)
    ours, theirs = (
        torch.cat([w.grad.flatten() for w in model.parameters() if w.requires_grad])
        for model in (tuned.writer, plain)
    )
    assert (ours - theirs).norm() < 0.01 * theirs.norm()
    likelihoods = tuned.negative_log_likelihoods(pairs, features)
    np.testing.assert_allclose(likelihoods, [own.item() for own in sums], rtol=1e-3)


def test_the_docs_lines_write_what_simicl_writes(
    table, features, tuned, tiny_vlm, tmp_path, capsys
):
    images = list(table.captions_by_image())[:4]
    expected = by_the_docs(tmp_path / "model", [table.photo_folder / i for i in images], capsys)
    reopened = load_captioner(tmp_path / "model")
    assert list(reopened.caption(features, images, 3).values()) == expected
    assert list(reopened.caption_photos(table, 3).values())[:4] == expected
    untuned = pretrained_captioner(CachedVlm(tiny_vlm), tuned.settings).caption(features, images, 3)
    assert len(set(expected)) > 1 and list(untuned.values()) != expected


@pytest.mark.slow
def test_the_real_model_leaves_with_its_commit_and_the_same_captions(
    shared, tmp_path, capsys, settings
):
    with_random_adapter(SETTINGS.pretrained, tmp_path / "model", settings, 0.01)
    config = json.loads((tmp_path / "model/adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == SETTINGS.pretrained
    assert re.fullmatch("[0-9a-f]{40}", config["revision"])
    photos = sorted((shared / "coco/images").iterdir())[:2]
    table = prepare_photos(Path(), list(map(str, photos)))
    ours = load_captioner(tmp_path / "model").caption_photos(table, 3)
    assert list(ours.values()) == by_the_docs(tmp_path / "model", photos, capsys)


def test_captions_are_text_and_one_that_is_cut_has_no_end(table, features, tuned):
    texts = ["A dog 's  toy ,\nred .", "<image><end_of_utterance>", "x" * 99]
    vlm = tuned.base.vlm
    trees = tuned.examples(table.pairs[:3].assign(caption=texts), features)
    tidy, special, cut = (next(trees.passes([pair])).targets.tolist() for pair in range(3))
    assert vlm.tokenizer.decode(tidy) == " A dog's toy, red.<end_of_utterance>"
    assert special.count(vlm.end_token) == 1 and vlm.model.config.image_token_id not in special
    assert (trees.cut, len(cut)) == (1, 30) and vlm.end_token not in cut


@pytest.mark.parametrize("bf16", [False, True])
def test_fine_tuning_learns_repeats_and_keeps_the_best(
    table, features, tmp_path, monkeypatch, bf16, settings
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: bf16)
    plan = Plan.of(table.only("train").pairs.assign(bucket=1))
    validation = References(table.only("val").captions_by_image())
    curves, files = [], []
    for number, seed in enumerate([0, 0, 1]):
        trained, curve = fine_tune(plan, features, validation, settings, TRAIN, seed)
        trained.save(tmp_path / str(number))
        curves.append(curve)
        files.append((tmp_path / str(number) / ADAPTER_WEIGHTS).read_bytes())
    assert files[0] == files[1] != files[2]
    assert curves[0]["step"].tolist() == [6, 12] and curves[0]["loss"].diff().iloc[1] < -0.05
    captions = load_captioner(tmp_path / "0").caption(features, validation.images, 1)
    assert fmean(validation.cider_by_image(captions)) == curves[0]["CIDEr"].max()


def test_a_pairs_loss_counts_by_its_weight(table, features, tuned):
    pairs, weights = table.pairs[:7], np.random.default_rng(0).random(7)
    trees = tuned.examples(pairs.assign(weight=weights), features)
    loss = accumulated_loss(tuned.writer, Passes(list(trees.passes(range(7))), 1.0))
    summed = (tuned.negative_log_likelihoods(pairs, features) * weights).sum()
    assert loss.item() == pytest.approx(summed, 1e-3)


def test_keys_stay_within_their_share_of_the_disk_and_the_losses_are_the_same(
    table, features, tiny_vlm, tmp_path, monkeypatch
):
    settings, pairs = SETTINGS.model_copy(update={"adapt": "answer"}), table.pairs[:18]

    def losses_and_files():
        captioner = with_random_adapter(tiny_vlm, tmp_path / "model", settings)
        losses = captioner.negative_log_likelihoods(pairs, features)
        return losses, list((captioner.base.home / "keys").iterdir())

    computed, files = losses_and_files()
    size = files[0].stat().st_size
    assert len(files) == 6
    with monkeypatch.context() as patch:
        patch.delattr(photo_keys, "prompt_cache")
        np.testing.assert_array_equal(losses_and_files()[0], computed)

    shutil.rmtree(files[0].parent)
    disk = SimpleNamespace(free=2.5 * size / photo_keys.SHARE_OF_DISK)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: disk)
    assert len(losses_and_files()[1]) == 2
    disk.free -= 2 * size
    partly_stored, files = losses_and_files()
    assert len(files) == 2
    np.testing.assert_allclose(partly_stored, computed, rtol=1e-4)


def test_a_changed_base_or_a_damaged_adapter_is_refused(tiny_vlm, tmp_path):
    base = shutil.copytree(tiny_vlm, tmp_path / "base")
    with_random_adapter(str(base), folder := tmp_path / "model")
    whole = (folder / ADAPTER_WEIGHTS).read_bytes()
    (folder / ADAPTER_WEIGHTS).write_bytes(whole[:-9])
    with pytest.raises(InputError, match=ADAPTER_WEIGHTS):
        load_captioner(folder)
    (folder / ADAPTER_WEIGHTS).write_bytes(whole.replace(b"q_proj", b"x_proj"))
    with pytest.raises(InputError, match="whole adapter"):
        load_captioner(folder)
    (base / "config.json").write_text((base / "config.json").read_text() + " ")
    with pytest.raises(InputError, match="has changed"):
        load_captioner(folder)
