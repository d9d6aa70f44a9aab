from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simicl.curriculum.batches import epoch_batches


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(1, 12), st.data())
def test_an_epoch_holds_each_active_pair_once_with_images_together(images, size, data):
    images = np.array(images)
    active = np.array(sorted(data.draw(st.sets(st.sampled_from(range(len(images))), min_size=1))))
    batches = epoch_batches(images, active, size, np.random.default_rng(0))

    assert sorted(np.concatenate(batches)) == list(active)
    assert all(1 <= len(batch) <= size for batch in batches)
    batches_of_image = Counter(image for batch in batches for image in set(images[batch]))
    for image, pairs in Counter(images[active]).items():
        assert batches_of_image[image] == 1 or pairs > size
    for batch, following in pairwise(batches):
        next_image_pairs = np.sum(images[active] == images[following[0]])
        assert len(batch) + next_image_pairs > size


def test_the_order_changes_by_epoch_and_follows_the_seed():
    def two_epochs(seed):
        rng = np.random.default_rng(seed)
        return [np.stack(epoch_batches(np.arange(100) // 5, np.arange(100), 50, rng)) for _ in "12"]

    first, second = two_epochs(0)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal([first, second], two_epochs(0))
