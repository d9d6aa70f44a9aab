import numpy as np
import pytest
from scipy import stats

from pipeline.evaluation.verdict import Verdict, compare_methods, comparisons
from pipeline.report.verdicts import as_metrics, explanation, sentence

METHODS = ["vanilla", "random", "simi", "filter", "conditioned"]
IMAGES = 1000


def study(rng, seeds, methods=METHODS, gain=0.0, seed_noise=1.5, taste=15.0, erratic=1.0):
    """Skewed scores of Flickr8k's spread. A method's `taste` for an image outlasts its seeds."""
    difficulty = rng.gamma(2.5, 30, IMAGES)
    scores = {}
    for method in methods:
        is_last = method == methods[-1]
        of_seed = rng.normal(0, seed_noise * (erratic if is_last else 1), (seeds, 1))
        of_run = difficulty * rng.gamma(5, 1 / 5, (seeds, IMAGES))
        scores[method] = of_run + of_seed + rng.normal(0, taste, IMAGES) + gain * is_last
    return scores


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
    assert "About 18 seeds" in sentence(verdict)


def test_one_seed_declares_no_winner():
    verdicts = compare_methods(study(np.random.default_rng(0), 1, gain=50))
    assert {verdict.outcome for verdict in verdicts} == {"cannot tell"}
    assert "seed noise is unmeasured" in explanation(verdicts)
    assert list(as_metrics(verdicts)["conditioned"]["vs_random"]) == ["difference", "verdict"]


def test_only_listed_controls_are_compared_with():
    assert comparisons(["simi", "random"]) == [("simi", "random")]
    assert comparisons(["random", "vanilla"]) == [("random", "vanilla")]
    assert compare_methods({"simi": np.ones((2, 3)), "anti": np.ones((2, 3))}) == []


def test_a_baseline_meets_every_other_method_once():
    methods = ["vanilla", "simi", "simi-5", "filter"]
    of_the_controls = comparisons(methods)
    assert comparisons(methods, "simi") == [
        *of_the_controls,
        ("simi-5", "simi"),
        ("filter", "simi"),
    ]
    assert comparisons(methods, "vanilla") == of_the_controls


def test_the_words():
    assert sentence(Verdict("anti", "random", -3, 1)) == (
        "anti is worse than random: -3.0 CIDEr (-4.0 to -2.0)."
    )
    assert "Even 100 seeds would not" in sentence(Verdict("simi", "vanilla", 0.1, 2))


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("jitter", [0, 5])
def test_a_method_that_is_the_same_as_another_makes_no_false_winner(seeds, jitter):
    rng = np.random.default_rng(0)

    def finds_a_winner():
        scores = study(rng, seeds, ["vanilla", "random"], taste=0)
        scores["filter"] = scores["vanilla"] + rng.normal(0, jitter, (seeds, IMAGES))
        return any(verdict.outcome != "cannot tell" for verdict in compare_methods(scores))

    assert np.mean([finds_a_winner() for _ in range(1000)]) <= 0.05


def test_identical_methods_are_called_so():
    scores = study(np.random.default_rng(0), 3, ["vanilla", "simi"])
    (_, verdict) = compare_methods(scores | {"filter": scores["vanilla"]})
    assert sentence(verdict) == "filter against vanilla: both got the very same scores."


def test_a_small_test_split_is_named_as_the_limit():
    scores = study(np.random.default_rng(0), 3, ["vanilla", "simi"], gain=2)
    (verdict,) = compare_methods({method: own[:, :22] for method, own in scores.items()})
    assert sentence(verdict).endswith("The 22 test photos are what limits this: test on more.")
    assert "test photos are" not in sentence(*compare_methods(scores))
