from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import entropy

from simicl.evaluation.auroc import auroc
from simicl.retrieval.confidence import Calibration, weigh
from simicl.retrieval.domains import domain_summary, equal_galleries
from simicl.retrieval.hyperparameters import VseEvaluateSettings
from simicl.retrieval.mc_dropout import averaged_queries
from simicl.retrieval.rejection import (
    FREE_MEASURES,
    PERCENT_KEPT,
    best_measure,
    recall_when_keeping,
)
from simicl.retrieval.reranking import choose_penalty
from simicl.retrieval.study import AVERAGED, choose, run_study
from simicl.retrieval.trials import fit_logistic, trial_searches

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


def test_trials_in_the_whole_gallery_have_the_studys_ranks_and_half_lack_the_answer(
    trained, invent
):
    retriever, data = trained[0], invent(250, seed=2)
    one_pass = Calibration(0.05, 1, 0, 0, [], sampled=False)
    rng = np.random.default_rng(0)
    trials = list(trial_searches(retriever, data, "text_to_image", one_pass, rng, [10, 250]))
    assert {(t.photos, t.absent, t.evidence.gallery) for t in trials} == {
        (10, False, 10),
        (10, True, 10),
        (250, False, 250),
        (250, True, 249),
    }
    assert not any(t.right.any() for t in trials if t.absent)
    ranks = averaged_queries(retriever, data).query("direction == 'text_to_image'")["rank"]
    assert sum(t.right[0] for t in trials if t.photos == 250) == (ranks == 0).sum()


def test_twins_add_up_their_shares():
    twins = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]], bool)
    found = weigh(np.log([[0.3, 0.3, 0.4]]), np.zeros(3), 1, 2, lambda a, b: twins[np.ix_(a, b)])
    assert found.targets.tolist() == [2, 0]
    assert found.shares == pytest.approx([0.4, 0.6])


def test_the_free_measures_match_a_plain_computation(trained, invent):
    retriever, data = trained[0], invent(12, seed=2)
    photos, captions = (side.cpu().numpy() for side in retriever.embed(data))
    rows = averaged_queries(retriever, data, {"image_to_text": [0.1], "text_to_image": [1]})[:12]
    cosines = np.sort(photos @ captions.T)
    expected = [cosines[:, -1], np.diff(cosines)[:, -1], entropy(softmax(cosines / 0.1, 1), axis=1)]
    np.testing.assert_allclose(rows[["cosine", "margin", "softmax"]].T, expected, atol=1e-4)


def test_the_best_measure_wins_and_a_free_one_wins_a_tie():
    scores = {"entropy": 80.0} | dict.fromkeys(FREE_MEASURES, 70.0)
    assert best_measure(scores) == "entropy"
    assert best_measure(scores | {"margin": 80.0}) == "margin"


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
        heights = choices.measure_scores[direction]
        assert heights[choices.measure[direction]] == max(heights.values())
        assert choices.calibrations[direction].sampled != (
            choices.measure[direction] in FREE_MEASURES
        )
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
    assert checked["confidence"][10] > checked["confidence"][400] + 20
    assert checked["absent_auroc"][10] > 0.75  # other photos often show the same two things
    assert checked["no_match_if_absent"][3] > 5 > 1 > checked["no_match"][3]
