import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import CLIPModel, CLIPProcessor

from simicl.core.errors import InputError
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.source import prepare_photos
from simicl.scoring.similarity import FAST_ENCODER

pytestmark = pytest.mark.usefixtures("in_fp32")


@torch.no_grad()
def plain_cosines(weights, pairs, quick_gelu=False):
    model, _, preprocess = open_clip.create_model_and_transforms(
        "tiny-clip", str(weights), force_quick_gelu=quick_gelu
    )
    tokenizer = open_clip.get_tokenizer("tiny-clip")
    outputs = (model.eval()(preprocess(photo)[None], tokenizer([text])) for photo, text in pairs)
    return [float(output[0][0] @ output[1][0]) for output in outputs]


@pytest.fixture
def weights(tiny_open_clip):
    return tiny_open_clip / "open_clip_model.safetensors"


def test_a_folder_and_a_training_checkpoint_match_open_clip(
    score, tiny_open_clip, weights, photos_and_captions, tmp_path
):
    trained = {f"module.{key}": weight for key, weight in load_file(weights).items()}
    torch.save({"epoch": 3, "state_dict": trained}, tmp_path / "epoch_3.pt")
    expected = plain_cosines(weights, photos_and_captions)
    for section in (
        {"model": str(tiny_open_clip)},
        {"model": f"local-dir:{tiny_open_clip}", "pretrained": None},
        {"model": "tiny-clip", "pretrained": str(tmp_path / "epoch_3.pt")},
    ):
        np.testing.assert_allclose(score("simi-clip", section)["score"], expected, atol=1e-5)


def test_openais_tag_gets_quick_gelu_whatever_the_name(
    score, weights, photos_and_captions, monkeypatch
):
    tag = open_clip.get_pretrained_cfg("ViT-B-32-quickgelu", "openai") | {"file": str(weights)}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "tiny-clip", {"openai": tag})
    scores = score("simi-clip", {"model": "tiny-clip"})["score"]
    quick, exact = (plain_cosines(weights, photos_and_captions, quick) for quick in (True, False))
    np.testing.assert_allclose(scores, quick, atol=1e-5)
    assert not np.allclose(scores, exact, atol=1e-5)


@pytest.mark.slow
@torch.no_grad()
def test_the_papers_clip_gives_open_clips_own_vectors(shared):
    model, prepare = open_clip.create_model_from_pretrained("ViT-B-32-quickgelu", "openai")
    tokenizer, encoder = open_clip.get_tokenizer("ViT-B-32-quickgelu"), CachedEncoder(FAST_ENCODER)
    files = [min(shared.glob(f"{name}/images/*")) for name in ("coco", "products", "aerial")]
    photos = prepare_photos(shared, list(map(str, files))).photos()
    expected = model.eval().encode_image(torch.stack([prepare(Image.open(f)) for f in files]))
    for stored in (encoder.photos, encoder.grids):
        np.testing.assert_allclose(stored.get(photos, "pooled"), expected, atol=1e-4)

    captions = [
        "A",
        "Two dogs run through the snow.",
        "dog " * 75,
        "dog " * 76,
        "a red kite, " * 40,
    ]
    expected = model.encode_text(tokenizer(captions))
    for some in (2, 5):  # first a batch without the long ones, whose padding is cut
        found = encoder.captions.get(captions[:some], "pooled")
        np.testing.assert_allclose(found, expected[:some], atol=1e-4)
    assert encoder.is_cut(captions).tolist() == [False, False, False, True, True]


def test_what_open_clip_cannot_load_is_named(score, tiny_open_clip, weights, tmp_path):
    (tmp_path / "empty").mkdir()
    shutil.copy(tiny_open_clip / "open_clip_config.json", tmp_path / "empty")
    torch.save(dict(list(load_file(weights).items())[:-1]), tmp_path / "cut.pt")
    for section, message in [
        ({"model": "ViT-B32"}, "no model 'ViT-B32'. The nearest: ViT-B-32"),
        ({"model": "ViT-B-32", "pretrained": "opnai"}, "nor a tag of ViT-B-32. Its tags: openai"),
        ({"model": "ViT-B-32", "pretrained": None}, "neither a file nor a tag"),
        ({"model": str(tmp_path / "empty")}, "empty cannot be loaded"),
        ({"model": "tiny-clip", "pretrained": str(tmp_path / "cut.pt")}, "cut.pt cannot be loaded"),
    ]:
        with pytest.raises(InputError, match=message):
            score("simi-clip", section)


@torch.no_grad()
def test_simi_takes_a_transformers_clip_too(score, tiny_clip, photos_and_captions):
    model, processor = (
        CLIPModel.from_pretrained(tiny_clip),
        CLIPProcessor.from_pretrained(tiny_clip),
    )
    processor.tokenizer.split_special_tokens = True  # a caption is text, whatever it spells
    outputs = (
        model(**processor(images=photo, text=[text], truncation=True, return_tensors="pt"))
        for photo, text in photos_and_captions
    )
    expected = [float(output.image_embeds[0] @ output.text_embeds[0]) for output in outputs]
    np.testing.assert_allclose(score("simi", {"encoder": tiny_clip})["score"], expected, atol=1e-5)
