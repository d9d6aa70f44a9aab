import numpy as np
import pandas as pd
import pytest

from simicl.study.verdict import compare_speeds, readings_of

IMAGES = list("abcdef")
GROUPS = pd.Series(IMAGES, IMAGES)


def runs(steps, score=np.sqrt, **columns):
    curve = pd.DataFrame({"step": steps, "by_photo": [[score(s)] * 6 for s in steps], **columns})
    return [readings_of(curve, IMAGES)] * 3


def test_one_curve_is_no_sooner_however_often_and_long_it_is_validated():
    often, seldom = runs(range(50, 3000, 50)), runs([400, 800, 1200])
    assert compare_speeds({"a": often, "b": seldom}, GROUPS)[0].difference == pytest.approx(0)


def test_a_faster_method_with_the_same_end_is_sooner_whatever_else_is_listed():
    both = {"a": runs([10, 20, 30], lambda s: s), "b": runs([10, 20, 30], lambda s: min(30, 2 * s))}
    for methods in (both, both | {"brief": runs([15, 20])}):
        verdict = compare_speeds(methods, GROUPS)[0]
        assert (verdict.difference, verdict.outcome) == (pytest.approx(20 / 3), "better")


def test_runs_that_share_one_validation_get_no_verdict_and_self_critical_steps_do_not_count():
    further = runs([10, 20, 30, 40], self_critical=[False, False, True, True])
    assert not compare_speeds({"a": further, "b": runs([20, 30, 40])}, GROUPS)
