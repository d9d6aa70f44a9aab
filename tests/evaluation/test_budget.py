import numpy as np
import pandas as pd
import pytest
from pipeline.evaluation.budget import shared_budget
from pipeline.evaluation.verdict import compare_means

from benchmarks.verdict import study


def curve(steps, score=np.sqrt):
    return pd.DataFrame({"step": steps, "CIDEr": score(np.array(steps))})


def test_one_curve_has_one_mean_however_often_and_long_it_is_validated():
    often, seldom = curve(range(50, 3000, 50)), curve([400, 800, 1200])
    budget = shared_budget({"often": [often], "seldom": [seldom]})
    assert budget.steps.tolist() == [400, 800, 1200]
    assert budget.means["often"] == budget.means["seldom"] == np.sqrt([400, 800, 1200]).mean()


def test_the_budget_ends_with_the_first_run_to_stop_and_before_self_critical_steps():
    further = curve([10, 20, 30, 40, 50]).assign(self_critical=[False] * 3 + [True] * 2)
    assert shared_budget({"a": [further, curve([10, 20, 30, 40])]}).steps.tolist() == [10, 20, 30]


def test_runs_that_share_one_validation_or_none_have_no_budget():
    assert shared_budget({"a": [curve([20])], "b": [curve([5, 10, 20])]}) is None
    assert shared_budget({"a": [curve([5, 10])], "b": [curve([20, 40])]}) is None


@pytest.mark.parametrize(
    "design", [{"seeds": 3}, {"seeds": 5, "seed_noise": 0, "taste": 40, "photos": 200}], ids=str
)
def test_without_a_true_difference_no_method_is_sooner(design):
    rng = np.random.default_rng(0)
    studies = (study(rng, **design)[1] for _ in range(100))
    assert np.mean([any(v.outcome != "cannot tell" for v in own) for own in studies]) <= 0.07


def test_a_faster_method_with_the_same_end_is_sooner_and_not_better():
    rng = np.random.default_rng(0)
    studies = [[own[3].outcome for own in study(rng, 3, speed=2)] for _ in range(20)]
    assert studies.count(["cannot tell", "better"]) >= 18


def test_fewer_validation_photos_widen_the_interval_even_if_the_runs_end_alike():
    alike = dict.fromkeys("ab", np.tile([0.0, 20.0], (3, 50)))
    means = {"a": np.full(3, 10.0), "b": np.full(3, 12.0)}
    (few,), (many,) = (compare_means(means, photos, alike) for photos in (2, 200))
    assert few.margin == pytest.approx(10 * many.margin)
    assert (few.outcome, many.outcome) == ("cannot tell", "better")
