import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.core.methods import METHODS, CurriculumSettings, Method
from simicl.curriculum.curriculum import Curriculum, build_curriculum
from simicl.curriculum.plan import COLUMNS, Plan
from simicl.report.detection import detection


def scored(score, **columns):
    score = np.asarray(score, float)
    pairs = {"image": "a", "caption": "b", "score": score, "difficulty": -score}
    return pd.DataFrame(pairs | columns).assign(row=range(len(score)))


def build(scores, name=None, wrong=None, competence=None, rewriter=None, **definition):
    method = METHODS[name] if name else Method(score="simi", **definition)
    scores = scores if wrong is None else scores.assign(wrong=np.array(wrong, bool))
    method = method.with_defaults(CurriculumSettings(L=3))
    return build_curriculum(scores, method, competence, rewriter)


def follow(plan, scores):
    """The steps after which validation is due, each with the pairs trained on until then."""
    pacing, step, rounds = plan.start(patience=1), 0, []
    for score in scores:
        step = min(step + 100, pacing.next_merge())
        rounds.append((step, len(pacing.active_pairs())))
        pacing.report(score, step)
        if pacing.finished:
            break
    return rounds


def test_fixed_step_merges_by_the_clock_and_only_then_runs_out_of_patience(tmp_path):
    build(scored(range(9)), pacing="fixed-step", steps=300).plan().save(tmp_path)
    rounds = follow(Plan.load(tmp_path), [5, 1, 1, 1, 6, 6, 9])
    assert rounds == [(100, 3), (150, 3), (250, 6), (300, 6), (400, 9), (500, 9)]


@pytest.mark.parametrize(
    ("pacing", "competence"),
    [("linear", lambda t: 0.25 + 0.75 * t), ("root", lambda t: (t * 15 / 16 + 1 / 16) ** 0.5)],
)
def test_competence_follows_platanios_formula(pacing, competence):
    curriculum = build(scored(range(1000)), L=4, pacing=pacing, steps=200)
    assert curriculum.pairs["bucket"].is_monotonic_decreasing
    steps, pairs = zip(*follow(curriculum.plan(), range(21)), strict=True)
    assert steps == (*range(10, 201, 10), 300)
    assert pairs == pytest.approx([1000 * competence(rise / 20) for rise in range(21)], abs=0.51)


def test_a_pacing_rule_with_plateaus_merges_when_it_says():
    def stairs(time, first):
        return first if time < 0.1 else 0.5 if time < 0.8 else 1

    plan = build(scored(range(100)), L=4, pacing="stairs", steps=100, competence=stairs).plan()
    assert follow(plan, range(3)) == [(10, 25), (80, 50), (180, 100)]


def test_anti_starts_with_the_hardest_and_levels_with_the_easiest():
    scores = scored([0.1, 0.9, 0.5])
    assert build(scores, "anti").pairs["bucket"].tolist() == [1, 3, 2]
    conditioned = build(scores, "conditioned").plan().pairs
    assert conditioned["level"].tolist() == [3, 1, 2] and set(conditioned["bucket"]) == {1}


def test_what_is_dropped_takes_no_place_in_the_buckets():
    scores = scored([8, 7, 6, 5, 4, 3, 2, 1])
    assert build(scores, drop=0.25).pairs["bucket"].tolist() == [1, 1, 2, 2, 3, 3, 0, 0]
    hard_first = build(scores, drop=0.25, order="hard-first")
    assert hard_first.pairs["bucket"].tolist() == [3, 3, 2, 2, 1, 1, 0, 0]
    clean = build(scores, drop="wrong", wrong=[1, 0, 0, 1, 0, 0, 0, 0])
    assert clean.pairs["bucket"].tolist() == [0, 1, 1, 0, 2, 2, 3, 3]
    found = detection({"mine": clean.pairs}, np.arange(8) < 2)["mine"]
    assert (found["swapped_left_out"], found["others_left_out"]) == (50, 16.67)


@given(
    st.lists(st.integers(0, 9), min_size=12, max_size=60),
    st.sampled_from(["none", 0.1, 0.5]),
    st.sampled_from(["baby-step", "fixed-step", "linear", "root"]),
    st.integers(1, 5),
)
def test_any_plan_has_every_pair_and_reaches_all_that_it_keeps(score, drop, pacing, buckets):
    scores = scored(score)
    plan = build(scores, drop=drop, pacing=pacing, L=buckets, steps=30).plan()
    assert list(plan.pairs) == COLUMNS and plan.pairs["row"].equals(scores["row"])
    kept = plan.pairs["bucket"] > 0
    assert follow(plan, [0] * 99)[-1][1] == kept.sum()
    by_bucket = scores["difficulty"].groupby(plan.pairs["bucket"].where(kept, 99))
    assert (by_bucket.max().to_numpy()[:-1] <= by_bucket.min().to_numpy()[1:]).all()


def test_a_filter_that_would_leave_next_to_nothing_is_refused():
    with pytest.raises(InputError, match="50 of 50 pairs would be left out, most of them since it"):
        build(scored(range(50), reason="it is junk"), "filter", [1] * 50)


def test_a_repaired_caption_trains_with_its_new_photo(tmp_path):
    build(scored(range(3), moved_to=[None, "c", None]), "repair", [1, 1, 0]).save(tmp_path)
    pairs = Curriculum.load(tmp_path).plan().pairs
    assert pairs["image"].tolist() == ["a", "c", "a"] and pairs["bucket"].tolist() == [0, 1, 1]


def test_a_written_caption_is_trained_on_and_marked(tmp_path):
    def rewriter(left_out):
        return pd.Series(["new", None, "unasked"], dtype="str").where(left_out)

    build(scored(range(3)), "rewrite", [1, 1, 0], rewriter=rewriter).save(tmp_path)
    pairs = Curriculum.load(tmp_path).plan().pairs
    assert pairs[["caption", "bucket", "written"]].to_numpy().tolist() == [
        ["new", 1, True],
        ["b", 0, False],
        ["b", 1, False],
    ]


def test_weights_fall_with_doubt_but_leave_no_pair_out_and_keep_the_size_of_the_loss():
    pairs = build(scored(range(3), doubt=[0, 0.5, 1]), "weighted", [0, 0, 1]).plan().pairs
    assert pairs["weight"].tolist() == pytest.approx(np.array([1, 0.5, 0.01]) * 3 / 1.51)
    assert set(pairs["bucket"]) == {1}
