"""ROUGE-L and AUROC against the libraries whose slow code they stand in for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.rouge.rouge import Rouge
from sklearn.metrics import roc_auc_score

from simicl.evaluation.auroc import auroc
from simicl.evaluation.caption_metrics import score_captions
from simicl.evaluation.references import References

texts = st.lists(st.sampled_from(["a", "dog", "runs", "é", "i"]), max_size=90).map(" ".join)
numbers = st.lists(st.integers(0, 5), min_size=1, max_size=20)


@given(texts, st.lists(texts, min_size=1, max_size=3))
def test_rouge_is_pycocoevalcaps(caption, truths):
    ours = score_captions({"photo": caption}, References({"photo": truths}), None)
    assert ours.overall["ROUGE-L"] == pytest.approx(100 * Rouge().calc_score([caption], truths))


@given(numbers, numbers)
def test_auroc_is_scikit_learns(usual, unusual):
    expected = roc_auc_score([0] * len(usual) + [1] * len(unusual), usual + unusual)
    assert auroc(np.array(usual), np.array(unusual)) == pytest.approx(expected)
