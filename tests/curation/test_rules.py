import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.curation.mismatch import Mixture
from simicl.curation.rules import _shifts
from simicl.curation.shifts import shifted_by


def dropped(rng, pairs, rate):
    """With the fits of SigLIP on Flickr8k's training photos."""
    wrong = np.arange(pairs) < round(rate * pairs)
    fits = np.where(wrong, rng.normal(0, 1, pairs), rng.normal(3.4, 0.65, pairs))
    return Mixture.of(fits).is_surely_wrong(fits), wrong


@pytest.mark.parametrize(("pairs", "files"), [(20, 40), (5000, 1)])
@pytest.mark.parametrize("rate", [0, 0.1, 0.4, 0.6])
def test_the_mismatch_rule_holds_at_any_share_and_size(pairs, files, rate):
    rng = np.random.default_rng(0)
    found, wrong = np.concatenate([dropped(rng, pairs, rate) for _ in range(files)], axis=1)
    if rate:
        assert wrong[found].mean() >= 0.97 and found[wrong].mean() >= (0.55 if pairs < 99 else 0.7)
    else:
        assert found.mean() <= 0.002


@pytest.mark.parametrize("mean", [0, 0.5])
def test_an_encoder_that_tells_nothing_apart_is_noticed(mean):
    assert not Mixture.of(np.random.default_rng(0).normal(mean, 1, 500)).tells_apart


@given(st.integers(0, 20), st.integers(0, 9), st.sampled_from([-2, -1, 1, 2]))
def test_a_run_of_three_or_more_is_moved_and_nothing_else(start, length, offset):
    offsets, support = (-2, -1, 1, 2), np.full((30, 5), -6.0)
    run = (start <= np.arange(30)) & (np.arange(30) < start + length)
    support[~run, 0] = support[run, 1 + offsets.index(offset)] = 4
    assert (shifted_by(support, offsets, 0) == np.where(run & (length >= 3), offset, 0)).all()


def test_a_run_is_found_where_each_photo_has_five_rows():
    support = np.full((30, 5), -6.0)
    crosses = np.arange(30) % 5 == 4
    support[:, 3], support[~crosses, 0] = 5, 5
    assert (shifted_by(support, (-2, -1, 1, 2), 0) == crosses).all()


def test_lopsided_fits_around_zero_are_no_mixture():
    rng = np.random.default_rng(0)
    fits = np.concatenate([rng.normal(-0.3, 0.7, 8700), rng.normal(2, 0.3, 1300)])
    assert not Mixture.of(fits).tells_apart


def test_a_caption_that_the_fitted_judge_finds_at_home_is_not_moved():
    rng = np.random.default_rng(0)
    fits, beside = rng.normal(3, 0.5, 60), rng.normal(0, 0.5, (60, 4))
    fits[20:30], beside[20:30, 2] = 0.5, 3
    assert np.count_nonzero(_shifts(fits, fits, beside, np.zeros(60))) == 10
    assert not _shifts(fits, np.full(60, 3.0), beside, np.zeros(60)).any()
