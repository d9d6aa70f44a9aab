from dataclasses import replace

import numpy as np
import pytest

from pipeline.datasets.preparation import prepare_pairs
from pipeline.datasets.source import Source
from pipeline.scoring import similarity
from pipeline.scoring.rematching import best_photos
from pipeline.scoring.scorers import score_pairs
from pipeline.scoring.settings import ScoreSettings

REAL_SIGLIP = "google/siglip-base-patch16-224"


def settings(encoder=REAL_SIGLIP, seed=0):
    return ScoreSettings.model_validate({"simi": {"encoder": encoder}, "random": {"seed": seed}})


def plain_cosines(embed, table):
    outputs = (embed(table.photo_folder / p.image, p.caption) for p in table.pairs.itertuples())
    return [float(output.image_embeds[0] @ output.text_embeds[0]) for output in outputs]


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.03)])
def test_simi_matches_transformers_pair_by_pair(
    tiny_siglip, plain_siglip, table, monkeypatch, bf16, tolerance
):
    monkeypatch.setattr("pipeline.encoders.siglip.has_native_bf16", lambda device: bf16)
    scores = score_pairs("simi", table, settings(tiny_siglip))
    assert list(scores) == ["image", "caption", "score", "difficulty"]
    assert scores[["image", "caption"]].equals(table.pairs[["image", "caption"]])
    expected = plain_cosines(plain_siglip(tiny_siglip), table)
    np.testing.assert_allclose(scores["score"], expected, atol=tolerance)


def test_with_real_weights_a_wrong_caption_is_the_hardest(
    shared, read_flickr, plain_siglip, in_fp32
):
    source = read_flickr(shared / "flickr8k")
    pairs = [*source.pairs[:3], source.pairs[3]._replace(caption=source.pairs[5].caption)]
    table = prepare_pairs(Source(pairs, source.photo_folder))
    scores = score_pairs("simi", table, settings())
    assert scores["difficulty"].argmax() == 3
    expected = plain_cosines(plain_siglip(REAL_SIGLIP), table)
    np.testing.assert_allclose(scores["score"], expected, atol=1e-5)


def test_the_random_order_follows_its_seed(table):
    first, again, other = (score_pairs("random", table, settings(seed=seed)) for seed in (1, 1, 2))
    assert first.equals(again)
    assert first["difficulty"].is_unique
    assert abs(first["difficulty"].corr(other["difficulty"])) < 0.4


def test_a_mismatched_score_is_the_captions_with_another_photo(
    tiny_siglip, plain_siglip, table, in_fp32
):
    two_photos = replace(table, pairs=table.pairs[:6])
    score_pairs("simi", two_photos, settings(tiny_siglip))
    crossed = two_photos.pairs.assign(image=two_photos.pairs["image"].array[::-1])
    expected = plain_cosines(plain_siglip(tiny_siglip), replace(table, pairs=crossed))
    found = similarity.mismatched_cosines(two_photos, settings(tiny_siglip).simi)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_doubted_caption_finds_the_photo_that_it_fits_best(
    tiny_siglip, plain_siglip, table, in_fp32
):
    table = replace(table, pairs=table.pairs[:9])
    score_pairs("simi", table, settings(tiny_siglip))
    best = best_photos(table, np.arange(9) == 4, settings(tiny_siglip).simi)
    candidates = table.pairs.assign(caption=table.pairs["caption"][4])
    cosines = plain_cosines(plain_siglip(tiny_siglip), replace(table, pairs=candidates))
    assert best.dropna().index.tolist() == [4]
    assert best["best_image"][4] == candidates["image"][np.argmax(cosines)]
    assert best["best_score"][4] == pytest.approx(max(cosines), abs=1e-5)
