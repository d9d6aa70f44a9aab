import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simicl.core.errors import InputError
from simicl.curriculum.buckets import easy_first


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=40), st.data())
def test_buckets_are_equal_and_ordered_even_with_ties(difficulties, data):
    count = data.draw(st.integers(1, len(difficulties)))
    difficulty = np.array(difficulties, float)
    buckets = easy_first(difficulty, count)
    sizes = np.bincount(buckets)[1:]
    assert len(sizes) == count
    assert sizes.sum() == len(difficulty)
    assert sizes.max() - sizes.min() <= 1
    for bucket in range(1, count):
        assert difficulty[buckets == bucket].max() <= difficulty[buckets == bucket + 1].min()


def test_more_buckets_than_pairs_is_refused():
    with pytest.raises(InputError, match="L is 4, but there are only 3 training pairs"):
        easy_first(np.zeros(3), 4)
