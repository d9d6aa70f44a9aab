import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoTokenizer, DetrForObjectDetection, GPT2LMHeadModel

from simicl.core.errors import InputError
from simicl.encoders import language_model
from simicl.pairs.source import Source, prepare_pairs
from simicl.scoring.addup import AddupSettings, detector_batching


@torch.no_grad()
def plain_terms(section, pairs):
    detector = DetrForObjectDetection.from_pretrained(section["detector"])
    processor = AutoImageProcessor.from_pretrained(section["detector"])
    gpt2 = GPT2LMHeadModel.from_pretrained(section["language_model"])
    tokenizer = AutoTokenizer.from_pretrained(section["language_model"])
    size = section["detector_size"]
    edges = {"shortest_edge": size, "longest_edge": round(size * 1333 / 800)}
    for photo, caption in pairs:
        logits = detector(**processor(photo, size=edges, return_tensors="pt")).logits[0]
        boxes = sorted(logits.double().softmax(-1)[:, :-1], key=max, reverse=True)[: section["K"]]
        visual = sum(torch.distributions.Categorical(probs=box).entropy() for box in boxes)
        words = tokenizer(caption, split_special_tokens=True).input_ids[: gpt2.config.n_positions]
        following = gpt2(torch.tensor([[tokenizer.bos_token_id, *words[:-1]]])).logits[0]
        yield float(visual), -float(following.log_softmax(-1)[range(len(words)), words].sum())


@pytest.fixture
def section(tiny_detr, tiny_gpt2):
    return {"detector": tiny_detr, "detector_size": 48, "language_model": tiny_gpt2, "K": 3}


def test_both_terms_match_transformers_pair_by_pair(
    score, section, photos_and_captions, monkeypatch
):
    monkeypatch.setattr(language_model, "TOKENS_AT_ONCE", 200)
    scores = score("addup", section | {"lambda": 0.25})
    expected = np.array(list(plain_terms(section, photos_and_captions)))
    np.testing.assert_allclose(scores[["visual", "textual"]], expected, rtol=1e-4)
    np.testing.assert_allclose(scores["difficulty"], expected @ [0.25, 0.75], rtol=1e-4)


@pytest.mark.slow
def test_with_real_weights_shuffled_words_are_harder(score, shared, read_flickr):
    source = read_flickr(shared / "flickr8k")
    backwards = " ".join(reversed(source.pairs[0].caption.split()))
    pairs = [source.pairs[0], source.pairs[0]._replace(caption=backwards), source.pairs[5]]
    section = AddupSettings().model_dump()
    scores = score("addup", section, prepare_pairs(Source(pairs, source.place)))
    assert scores["difficulty"][0] < scores["difficulty"][1]
    opened = [(Image.open(source.place.photo_folder / pair.image), pair.caption) for pair in pairs]
    expected = list(plain_terms(section, opened))
    np.testing.assert_allclose(scores[["visual", "textual"]], expected, rtol=1e-3)


def test_only_another_size_runs_the_detector_again(score, section, capsys):
    first = score("addup", section)
    assert capsys.readouterr().err.count(", 0 in the store") == 2
    assert (score("addup", section | {"K": 4, "lambda": 1})["score"] > first["visual"]).all()
    assert "in the store" not in capsys.readouterr().err  # which any work would announce
    assert (score("addup", section | {"detector_size": 32})["visual"] != first["visual"]).all()
    with pytest.raises(InputError, match=r"K is 13, but .* only 12 boxes"):
        score("addup", section | {"K": 13})


def test_a_language_model_without_its_tokenizer_is_refused(score, section, tmp_path):
    bare = shutil.copytree(
        section["language_model"], tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*")
    )
    with pytest.raises(InputError, match=r"bare has no tokenizer"):
        score("addup", section | {"language_model": str(bare)})


def test_large_pictures_reach_a_gpu_in_small_batches():
    assert [detector_batching(size).gpu_batch for size in (32, 224, 800, 4000)] == [64, 32, 2, 1]


def test_a_sliver_of_a_photo_is_scored(score, section, sliver):
    assert np.isfinite(score("addup", section, sliver)["score"]).all()
