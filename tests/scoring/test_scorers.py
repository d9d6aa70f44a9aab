from dataclasses import replace

import numpy as np
import pytest

from simicl.curation import repair
from simicl.curation.repair import best_photos
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.source import Source, prepare_pairs
from simicl.scoring.controls import RandomSettings
from simicl.scoring.scorers import score_pairs, scoring_notes, standalone_settings

REAL_SIGLIP = "google/siglip-base-patch16-224"


def settings(encoder=REAL_SIGLIP):
    return standalone_settings("simi", encoder)


def plain_cosines(embed, table):
    outputs = (embed(table.photo_folder / p.image, p.caption) for p in table.pairs.itertuples())
    return [float(output.image_embeds[0] @ output.text_embeds[0]) for output in outputs]


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_simi_matches_transformers_pair_by_pair(
    tiny_siglip, plain_siglip, table, monkeypatch, bf16, tolerance
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: bf16)
    scores = score_pairs("simi", table, settings(tiny_siglip))
    assert list(scores) == ["image", "caption", "score", "difficulty", "row"]
    assert scores[["image", "caption"]].equals(table.pairs[["image", "caption"]])
    expected = plain_cosines(plain_siglip(tiny_siglip), table)
    np.testing.assert_allclose(scores["score"], expected, atol=tolerance)


@pytest.mark.slow
def test_with_real_weights_a_wrong_caption_is_the_hardest(
    shared, read_flickr, plain_siglip, in_fp32
):
    source = read_flickr(shared / "flickr8k")
    pairs = [*source.pairs[:3], source.pairs[3]._replace(caption=source.pairs[5].caption)]
    table = prepare_pairs(Source(pairs, source.place))
    scores = score_pairs("simi", table, settings())
    assert scores["difficulty"].argmax() == 3
    expected = plain_cosines(plain_siglip(REAL_SIGLIP), table)
    np.testing.assert_allclose(scores["score"], expected, atol=1e-5)


def test_the_random_order_follows_its_seed(table):
    first, again, other = (
        score_pairs("random", table, RandomSettings(seed=seed)) for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert first["difficulty"].is_unique
    assert abs(first["difficulty"].corr(other["difficulty"])) < 0.4


def test_a_doubted_caption_finds_the_photo_that_it_fits_best(
    tiny_siglip, plain_siglip, table, in_fp32
):
    table = replace(table, pairs=table.pairs[:9])
    score_pairs("simi", table, settings(tiny_siglip))
    best = best_photos(table, np.arange(9) == 4, CachedEncoder(tiny_siglip))
    candidates = table.pairs.assign(caption=table.pairs["caption"][4])
    cosines = plain_cosines(plain_siglip(tiny_siglip), replace(table, pairs=candidates))
    assert best.dropna().index.tolist() == [4]
    assert best["best_image"][4] == candidates["image"][np.argmax(cosines)]
    assert best["best_score"][4] == pytest.approx(max(cosines), abs=1e-5)


def test_the_better_photo_does_not_depend_on_what_the_store_held(
    tiny_siglip, table, monkeypatch, tmp_path
):
    monkeypatch.setattr(repair, "MOST_CANDIDATES", 5)
    doubted = np.ones(len(table.pairs), bool)
    first = best_photos(table, doubted, CachedEncoder(tiny_siglip))["best_image"]
    monkeypatch.setenv("SIMICL_CACHE", str(tmp_path / "another"))
    for caption in table.captions()[::-1]:
        CachedEncoder(tiny_siglip).captions.fill([caption])
    assert best_photos(table, doubted, CachedEncoder(tiny_siglip))["best_image"].equals(first)
    assert first.nunique() >= 4


@pytest.mark.parametrize(
    ("method", "model"),
    [
        ("simi", "tiny_siglip"),
        ("simi", "tiny_clip"),
        ("simi-clip", "tiny_open_clip"),
        ("simi-vilt", "tiny_vilt"),
    ],
)
def test_captions_past_the_models_limit_are_counted(request, table, method, model):
    settings = standalone_settings(method, str(request.getfixturevalue(model)))
    captions = ["red", "red " * 70, "it is red"]
    three = replace(table, pairs=table.pairs[:3].assign(caption=captions))
    assert scoring_notes(method, three, settings)[0].startswith("1 of 3 captions are longer")
    assert scoring_notes(method, replace(three, pairs=three.pairs[::2]), settings) == []
