from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from pipeline.evaluation.auroc import auroc
from pipeline.retrieval import confidence
from pipeline.retrieval.confidence import draw_gallery, fit_logistic
from pipeline.retrieval.domains import domain_summary, equal_galleries
from pipeline.retrieval.hyperparameters import VseEvaluateSettings
from pipeline.retrieval.rejection import PERCENT_KEPT, recall_when_keeping
from pipeline.retrieval.reranking import choose_penalty
from pipeline.retrieval.study import AVERAGED, choose, run_study

small_numbers = st.lists(st.integers(0, 5), min_size=1, max_size=12)


@given(small_numbers, small_numbers)
def test_auroc_counts_pairs(inside, outside):
    wins = [(out > in_) + (out == in_) / 2 for in_, out in product(inside, outside)]
    assert auroc(np.array(inside), np.array(outside)) == pytest.approx(np.mean(wins))


def test_the_least_sure_queries_are_dropped_first():
    recalls = recall_when_keeping(np.array([3, 0, 0, 1]), np.array([0.9, 0.1, 0.5, 0.2]))
    at = dict(zip(PERCENT_KEPT, recalls, strict=True))
    assert [at[percent] for percent in (100, 75, 50, 25, 5)] == [50, 200 / 3, 50, 100, 100]


@given(st.integers(2, 20), st.integers(2, 20), st.integers(2, 20))
def test_both_domains_get_equally_many_targets(invent, first, second, most):
    inside, outside = equal_galleries(invent(first, 1), invent(second, 2), most)
    assert len(inside.images) == len(outside.images) == min(first, second, most)
    assert len(inside.captions) == len(outside.captions)
    for gallery in (inside, outside):
        assert set(gallery.photo_of_caption) == set(range(len(gallery.images)))


def test_reranking_is_kept_only_where_it_really_helps():
    torch.manual_seed(0)
    owners = (np.arange(400), np.arange(400))
    cosines, spreads = 0.1 * torch.eye(400) + 0.03 * torch.randn(400, 400), torch.rand(400)
    assert not choose_penalty(cosines, spreads, owners).kept
    assert not choose_penalty(cosines, torch.zeros(400), owners).kept
    helpful = choose_penalty(cosines + 0.1 * spreads, spreads, owners)
    assert helpful.kept and helpful.penalty > 0 and helpful.validation_gain > 5


def test_the_logistic_fit_recovers_known_coefficients():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20_000, 3))
    right = rng.random(20_000) < expit(features @ [1.5, -0.5, 0])
    assert fit_logistic(features, right) == pytest.approx([1.5, -0.5, 0], abs=0.06)


def test_trial_galleries_lack_the_answer_in_their_stated_share():
    rng, right = np.random.default_rng(0), np.arange(50) % 20 == 3
    galleries = [draw_gallery(right, 10, rng) for _ in range(1000)]
    assert {len(set(gallery)) for gallery in galleries} == {10}
    absent = np.mean([not right[gallery].any() for gallery in galleries])
    assert absent == pytest.approx(confidence.ABSENT_SHARE, abs=0.04)


def test_a_whole_study(trained, invent):
    retriever, _ = trained
    settings = VseEvaluateSettings(samples=[1, 8], temperatures=[0.5, 0.05], fold_photos=60)
    torch.manual_seed(0)
    choices = choose(retriever, invent(80, seed=3), settings)
    test, other = invent(130, seed=4), invent(50, seed=5)
    other.vectors[:] = np.random.default_rng(0).random(other.vectors.shape)
    study = run_study(retriever, retriever, test, {"noise": other}, choices, settings)

    for direction, scores in choices.temperature_scores.items():
        assert scores[choices.temperature[direction]] == max(scores[0.5], scores[0.05])
    assert study.table["baseline"] == study.table[AVERAGED]
    one, eight = (study.table[f"MC dropout, M = {m}"]["text_to_image"] for m in (1, 8))
    assert one["meanr"] > eight["meanr"]
    assert len(study.queries) == 2 * (130 + len(test.captions))
    curve = study.rejection.query("direction == 'text_to_image' and measure == 'entropy'")
    recall = curve.set_index("percent_kept")["R@1"]
    assert recall[50] > recall[100] + 10

    domains = domain_summary(study.domains).set_index(["direction", "temperature"])
    assert domains.loc[("image_to_text", 1), "queries"] == 50
    assert (domains["R@1 in"] > domains["R@1 out"] + 20).all()


def test_the_confidence_bears_out_on_new_photos(trained, invent):
    # With 60 photos, their draw alone moves the share of right answers by ten points.
    retriever, _ = trained
    settings = VseEvaluateSettings(samples=[8], temperatures=[0.05])
    torch.manual_seed(0)
    choices = choose(retriever, invent(400, seed=3), settings)
    study = run_study(retriever, None, invent(400, seed=4), {}, choices, settings)

    checked = study.reliability.query("direction == 'text_to_image'").set_index("gallery")
    np.testing.assert_allclose(checked["confidence"], checked["right"], atol=10)
    assert checked["warned"][100] > checked["warned"][10]
    assert (checked["right_if_sure"] > checked["right_if_warned"] + 20).all()
