from types import SimpleNamespace

import numpy as np
import pandas as pd

from simicl.study.baselines import baseline_captions, shuffled


def test_each_baseline_copies_the_caption_that_it_should():
    kinds = ["a red barn"] * 12 + ["some blue water"] * 20
    vectors = np.array([[1.0, 0]] * 12 + [[0, 1.0]] * 20 + [[1, 0.5]]) + 5
    vectors[0], kinds[0] = vectors[32], "one odd caption"
    training = pd.DataFrame({"image": range(32), "caption": kinds, "sha256": range(32)})
    features = SimpleNamespace(rows_of=np.array, pooled=vectors.__getitem__)
    assert baseline_captions(training, features, [32]) == {
        "constant": {32: "some blue water"},
        "nearest": {32: "one odd caption"},
        "consensus": {32: "a red barn"},
    }


def test_shuffling_leaves_no_photo_its_own_caption():
    captions = {str(number): str(number) for number in range(7)}
    for seed in range(20):
        moved = shuffled(captions, seed)
        assert sorted(moved.values()) == [*captions] == [*moved]
        assert all(image != caption for image, caption in moved.items())
