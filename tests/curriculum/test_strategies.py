import numpy as np
import pandas as pd
import pytest

from pipeline.core.errors import InputError
from pipeline.curation.mismatch import Mixture, surely_wrong
from pipeline.curriculum.plan import Curriculum
from pipeline.curriculum.strategies import STRATEGIES, CurriculumSettings
from pipeline.report.detection import detection


def scored(score, **columns):
    return pd.DataFrame({"image": "a", "score": score, "difficulty": -score, **columns})


def follow(curriculum, scores):
    """The steps after which validation is due, each with the pairs trained on until then."""
    pacing, step, rounds = curriculum.start(patience=1), 0, []
    for score in scores:
        step = min(step + 100, pacing.next_merge())
        rounds.append((step, len(pacing.active_pairs())))
        pacing.report(score, step)
        if pacing.finished:
            break
    return rounds


def test_fixed_step_merges_by_the_clock_and_only_then_runs_out_of_patience(tmp_path):
    settings = CurriculumSettings(L=3, pacing="fixed-step", steps=300)
    STRATEGIES["easy-first"](scored(np.arange(9.0)), settings).save(tmp_path)
    rounds = follow(Curriculum.load(tmp_path), [5, 1, 1, 1, 6, 6, 9])
    assert rounds == [(100, 3), (150, 3), (250, 6), (300, 6), (400, 9), (500, 9)]


@pytest.mark.parametrize(
    ("pacing", "competence"),
    [("linear", lambda t: 0.25 + 0.75 * t), ("root", lambda t: (t * 15 / 16 + 1 / 16) ** 0.5)],
)
def test_competence_follows_platanios_formula(pacing, competence):
    settings = CurriculumSettings(L=4, pacing=pacing, steps=200)
    curriculum = STRATEGIES["easy-first"](scored(np.arange(1000.0)), settings)
    assert curriculum.pairs["bucket"].is_monotonic_decreasing
    steps, pairs = zip(*follow(curriculum, range(21)), strict=True)
    assert steps == (*range(10, 201, 10), 300)
    assert pairs == pytest.approx([1000 * competence(rise / 20) for rise in range(21)], abs=0.51)


def test_anti_starts_with_the_hardest_and_levels_with_the_easiest():
    scores, settings = scored(np.array([0.1, 0.9, 0.5])), CurriculumSettings(L=3, levels=3)
    assert STRATEGIES["hard-first"](scores, settings).pairs["bucket"].tolist() == [1, 3, 2]
    conditioned = STRATEGIES["condition"](scores, settings).pairs
    assert conditioned["level"].tolist() == [3, 1, 2] and set(conditioned["bucket"]) == {1}


def mixture(rate, pairs=20_000):
    """With the spreads of SigLIP's cosine on Flickr8k."""
    rng = np.random.default_rng(0)
    wrong = np.arange(pairs) < rate * pairs
    score = np.where(wrong, rng.normal(-0.04, 0.04, pairs), rng.normal(0.123, 0.03, pairs))
    fits = (score + 0.04) / 0.04
    dropped = surely_wrong(Mixture.of(fits).chance_of_wrong(fits))
    return scored(score, action=np.where(dropped, "drop", "keep")), wrong


@pytest.mark.parametrize("rate", [0, 0.05, 0.4, 0.8])
def test_the_filter_errs_about_as_little_as_a_cut_that_knows_the_answer(rate):
    scores, wrong = mixture(rate)
    curriculum = STRATEGIES["filter"](scores, CurriculumSettings(L=3))
    left_out = ~np.isin(np.arange(len(scores)), curriculum.start(1).active_pairs())
    best = min(((scores["score"] < cut) != wrong).mean() for cut in np.linspace(-0.1, 0.2, 300))
    assert (left_out != wrong).mean() <= best + 0.005
    if rate:
        found = detection({"filter": curriculum.pairs}, wrong)["filter"]
        assert found["AUROC"] == pytest.approx(0.9994, abs=0.0005)  # of two such normals
        assert found["swapped_left_out"] == pytest.approx(100 * left_out[wrong].mean(), abs=0.01)


def test_a_filter_that_would_leave_next_to_nothing_is_refused():
    scores = scored(np.arange(50.0), action="drop", reason="it is junk")
    with pytest.raises(InputError, match="50 of 50 pairs would be left out, most of them since it"):
        STRATEGIES["filter"](scores, CurriculumSettings(L=3))


@pytest.mark.parametrize("rate", [0, 0.4])
def test_repair_moves_the_captions_that_fit_another_photo_well(rate, tmp_path):
    scores, wrong = mixture(rate)
    fits = wrong & (np.arange(len(wrong)) % 2 == 0)
    scores = scores.assign(best_image=np.where(wrong, "b", None), best_score=fits * 0.1 + 0.1)
    STRATEGIES["repair"](scores, CurriculumSettings(L=3)).save(tmp_path)
    curriculum = Curriculum.load(tmp_path)
    doubted = STRATEGIES["filter"](scores, CurriculumSettings(L=3)).pairs["bucket"].to_numpy() == 0
    assert (curriculum.training_pairs()["image"] == np.where(doubted & fits, "b", "a")).all()
    assert ((curriculum.pairs["bucket"] == 0) == (doubted & ~fits)).all()
