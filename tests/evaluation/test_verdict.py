import numpy as np
import pytest
from pipeline.evaluation.verdict import compare_methods, comparisons
from scipy import stats

from benchmarks.verdict import METHODS, PHOTOS
from benchmarks.verdict import final_scores as study


@pytest.mark.parametrize(
    "design",
    [
        {"seeds": 2, "methods": METHODS[:2]},
        {"seeds": 3},
        {"seeds": 3, "seed_noise": 0, "taste": 0},
        {"seeds": 3, "seed_noise": 5},
        {"seeds": 3, "erratic": 2},
        {"seeds": 8, "seed_noise": 0, "taste": 30},
    ],
    ids=str,
)
def test_without_a_true_difference_a_winner_is_rare(design):
    rng = np.random.default_rng(0)
    found = [
        any(v.outcome != "cannot tell" for v in compare_methods(study(rng, **design)))
        for _ in range(300)
    ]
    assert np.mean(found) <= 0.07  # 5%, and what 300 studies add by chance


def test_a_large_difference_is_nearly_always_found():
    rng = np.random.default_rng(0)
    verdicts = [compare_methods(study(rng, 3, gain=12))[3] for _ in range(200)]
    assert {(v.method, v.control) for v in verdicts} == {("conditioned", "vanilla")}
    assert np.mean([verdict.outcome == "better" for verdict in verdicts]) >= 0.95


@pytest.mark.parametrize("shape", [(6, 1), (1, 40)])
def test_with_noise_from_one_source_the_interval_is_a_paired_t_tests(shape):
    first, second = np.random.default_rng(0).normal(size=(2, *shape))
    scores = {"vanilla": np.broadcast_to(first, (6, 40)), "simi": np.broadcast_to(second, (6, 40))}
    (verdict,) = compare_methods(scores)
    low, high = stats.ttest_rel(second.ravel(), first.ravel()).confidence_interval()
    assert verdict.difference - verdict.margin == pytest.approx(low)
    assert verdict.difference + verdict.margin == pytest.approx(high)


def test_the_seeds_needed_are_those_at_which_a_t_test_would_decide():
    gaps = np.array([[-1.0], [1.0], [3.0]]) * np.ones(50)
    (verdict,) = compare_methods({"vanilla": np.zeros((3, 50)), "simi": gaps})
    assert verdict.outcome == "cannot tell"
    assert verdict.seeds_needed == 18  # 2.110 * 2 / sqrt(18) < 1 < 2.120 * 2 / sqrt(17)
    assert verdict.short_of == "seeds"


def test_one_seed_declares_no_winner():
    verdicts = compare_methods(study(np.random.default_rng(0), 1, gain=50))
    assert {verdict.outcome for verdict in verdicts} == {"cannot tell"}


def test_every_two_methods_meet_once_with_a_control_second():
    assert comparisons(["simi", "random"]) == [("simi", "random")]
    assert comparisons(["random", "vanilla"]) == [("random", "vanilla")]
    assert comparisons(["a", "b", "c"]) == [("b", "a"), ("c", "a"), ("c", "b")]
    assert comparisons(["a", "b", "vanilla"], "b") == [
        ("b", "vanilla"),
        ("a", "vanilla"),
        ("a", "b"),
    ]


def test_the_best_of_many_equal_methods_rarely_beats_any_other():
    rng, methods = np.random.default_rng(0), [f"method{number}" for number in range(8)]
    studies = (compare_methods(study(rng, 5, methods, photos=100)) for _ in range(100))
    assert np.mean([any(v.outcome != "cannot tell" for v in own) for own in studies]) <= 0.07


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("jitter", [0, 5])
def test_a_method_that_is_the_same_as_another_makes_no_false_winner(seeds, jitter):
    rng = np.random.default_rng(0)

    def finds_a_winner():
        scores = study(rng, seeds, ["vanilla", "random"], taste=0)
        scores["filter"] = scores["vanilla"] + rng.normal(0, jitter, (seeds, PHOTOS))
        return any(verdict.outcome != "cannot tell" for verdict in compare_methods(scores))

    assert np.mean([finds_a_winner() for _ in range(400)]) <= 0.05


def test_identical_methods_are_called_so():
    scores = study(np.random.default_rng(0), 3, ["vanilla", "simi"])
    (_, verdict, _) = compare_methods(scores | {"filter": scores["vanilla"]})
    assert verdict.is_identical and verdict.short_of is None


def test_a_small_test_split_is_named_as_the_limit():
    scores = study(np.random.default_rng(0), 3, ["vanilla", "simi"], gain=2)
    (verdict,) = compare_methods({method: own[:, :22] for method, own in scores.items()})
    assert (verdict.short_of, verdict.seeds_needed) == ("photos", None)
