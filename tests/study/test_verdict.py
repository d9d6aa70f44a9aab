import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.verdict import METHODS, is_found
from benchmarks.verdict import final_scores as study
from simicl.study.verdict import compare_methods, comparisons, is_ahead, judge


@pytest.mark.parametrize(
    "design",
    [
        {"seeds": 2, "methods": METHODS[:2]},
        {"seeds": 3, "seed_noise": 5, "erratic": 4},
        {"seeds": 5, "folds": 5},
        {"seeds": 10, "folds": 5, "seed_noise": 0, "taste": 60},
        {"seeds": 8, "seed_noise": 0, "taste": 30, "methods": METHODS[:2]},
    ],
    ids=str,
)
def test_without_a_true_difference_a_winner_is_rare(design):
    rng = np.random.default_rng(0)
    found = [is_found(rng, photos=100, **design) for _ in range(150)]
    assert np.mean(found) <= 0.08  # 5%, and what 150 studies add by chance


def test_a_clear_gain_is_found_with_ten_runs():
    rng = np.random.default_rng(0)
    assert np.mean([is_found(rng, seeds=10, folds=5, gain=5) for _ in range(20)]) >= 0.9


@pytest.mark.parametrize("shape", [(6, 1), (1, 40)])
def test_with_noise_from_one_source_the_interval_is_a_paired_t_tests(shape):
    first, second = np.random.default_rng(0).normal(size=(2, *shape))
    verdict = judge("a", "b", pd.DataFrame(np.broadcast_to(second - first, (6, 40))))
    low, high = stats.ttest_rel(second.ravel(), first.ravel()).confidence_interval()
    assert verdict.difference - verdict.margin == pytest.approx(low)
    assert verdict.difference + verdict.margin == pytest.approx(high)


def test_with_a_run_on_each_fold_the_interval_is_students_over_the_folds():
    scores = study(np.random.default_rng(0), 5, METHODS[:2], seed_noise=9, folds=5)
    (verdict,) = compare_methods(scores)
    means = [own.mean(axis=1) for own in reversed(scores.values())]
    assert verdict.difference + verdict.margin == pytest.approx(
        stats.ttest_rel(*means).confidence_interval().high
    )


def test_three_crops_of_each_photo_tell_no_more_than_the_photo():
    scores = study(np.random.default_rng(0), 4, METHODS[:2], seed_noise=0, taste=40, photos=50)
    gaps = scores["random"] - scores["vanilla"]
    crops = pd.concat([gaps] * 3, axis=1, ignore_index=True)
    grouped = judge("a", "b", crops, pd.Series(np.arange(150) % 50))
    assert grouped.margin == pytest.approx(judge("a", "b", gaps).margin)
    assert judge("a", "b", crops).margin < 0.8 * grouped.margin
    assert judge("a", "b", crops, pd.Series([0] * 150)).short_of == "photos"


def test_another_method_changes_no_gap_however_erratic():
    scores = study(np.random.default_rng(0), 5, METHODS, folds=5, erratic=30)
    calm = scores | {"filter": scores["vanilla"]}
    assert compare_methods(scores)[:2] == compare_methods(calm)[:2]
    (alone,) = compare_methods({method: scores[method] for method in METHODS[:2]})
    assert alone.difference == compare_methods(scores)[0].difference


def test_the_seeds_needed_are_those_at_which_a_t_test_would_decide():
    verdict = judge("a", "b", pd.DataFrame(np.array([[-1.0], [1.0], [3.0]]) * np.ones(50)))
    assert (verdict.outcome, verdict.short_of) == ("cannot tell", "seeds")
    assert verdict.seeds_needed == 18  # 2.110 * 2 / sqrt(18) < 1 < 2.120 * 2 / sqrt(17)


def test_one_seed_declares_no_winner_but_can_be_ahead_on_its_photos():
    scores = study(np.random.default_rng(0), 1, gain=50)
    assert {verdict.outcome for verdict in compare_methods(scores)} == {"cannot tell"}
    ahead = [is_ahead(scores[m] - scores["vanilla"], pd.Series(range(2500))) for m in METHODS[2:]]
    assert ahead == [False, True]


def test_every_two_methods_meet_once_with_a_control_second():
    assert comparisons(["simi", "random"]) == [("simi", "random")]
    assert comparisons(["random", "vanilla"]) == [("random", "vanilla")]
    assert comparisons(["a", "b", "c"]) == [("b", "a"), ("c", "a"), ("c", "b")]
    assert comparisons(["a", "b", "vanilla"], "b") == [
        ("b", "vanilla"),
        ("a", "vanilla"),
        ("a", "b"),
    ]


def test_identical_methods_are_called_so():
    scores = study(np.random.default_rng(0), 3, ["vanilla", "simi"])
    (_, verdict, _) = compare_methods(scores | {"filter": scores["vanilla"]})
    assert verdict.is_identical and verdict.short_of is None


def test_a_small_test_split_is_named_as_the_limit():
    gaps = pd.DataFrame(np.tile([-20.0, 22.0], (3, 10)))
    assert judge("a", "b", gaps).short_of == "photos"
