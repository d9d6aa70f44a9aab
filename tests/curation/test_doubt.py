import numpy as np
import pandas as pd
import pytest

from simicl.curation.doubt import chances, encoder_signals, log_ratio, quick_ratios


@pytest.mark.parametrize("fits_one_other_photo", [True, False])
def test_many_near_misses_are_doubted_but_not_captions_that_fit_a_whole_class(fits_one_other_photo):
    rng, is_low = np.random.default_rng(0), np.arange(1000) < 600
    true = rng.normal(4.3, 0.6, 1000)
    own = np.where(is_low, rng.normal(2, 0.5, 1000), true)
    top = np.where(is_low & fits_one_other_photo, true, 3.1)
    cosines = {"own": own, "fitted": own, "best": 3, "top": top, "next": 2.9}
    pieces = pd.DataFrame({"pair": range(1000), "usual": 0, "spread": 1, **cosines})
    signals = encoder_signals(pieces, np.ones(1000, bool)).assign(pair=pieces["pair"])
    signals["near"] = log_ratio(signals, "quick")
    doubted = chances(quick_ratios(signals, pd.Series(-9.0, pieces.index))).sum(axis=1) > 0.5
    assert doubted[is_low].mean() == pytest.approx(float(fits_one_other_photo), abs=0.1)
    assert doubted[~is_low].mean() < 0.15
