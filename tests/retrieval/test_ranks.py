from statistics import mean, median

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from simicl.retrieval import ranks
from simicl.retrieval.collection import DIRECTIONS, Collection
from simicl.retrieval.mc_dropout import fold_means, over_folds, query_labels
from simicl.retrieval.ranks import rank_metrics, ranks_of

captions_per_photo = st.lists(st.integers(1, 4), min_size=2, max_size=9)


def collection(counts, seed=0):
    owners = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(counts)), counts))
    images = [str(number) for number in range(len(counts))]
    return Collection(images, np.arange(len(counts))[:, None], [f"of {o}" for o in owners], owners)


@given(captions_per_photo, st.sampled_from(DIRECTIONS), st.integers(0, 99), st.integers(1, 50))
def test_ranks_match_a_sort_in_which_ties_go_against_the_right_match(
    counts, direction, seed, block
):
    queries, targets = collection(counts, seed).owners(direction)
    scores = np.random.default_rng(seed).integers(0, 4, (len(queries), len(targets))).astype(float)
    expected = []
    for owner, row in zip(queries, scores, strict=True):
        ordered = sorted(
            (-score, target == owner) for score, target in zip(row, targets, strict=True)
        )
        expected.append([right for _, right in ordered].index(True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "SCORES_AT_ONCE", block)
        assert ranks_of(torch.tensor(scores), queries, targets).tolist() == expected


@pytest.mark.parametrize("value", [0.5, torch.nan])
def test_a_collapsed_model_ranks_last(value):
    assert ranks_of(torch.full((3, 3), value), np.arange(3), np.arange(3)).tolist() == [2, 2, 2]


@given(st.lists(st.integers(0, 20), min_size=1))
def test_the_metrics_follow_their_definitions(values):
    expected = {f"R@{k}": 100 * mean(rank + 1 <= k for rank in values) for k in (1, 5, 10)}
    expected |= {"medr": int(median(values)) + 1, "meanr": mean(values) + 1}
    assert rank_metrics(np.array(values)) == pytest.approx(expected)


@given(captions_per_photo, st.integers(2, 10))
def test_every_query_is_asked_once_and_every_gallery_is_full(counts, size):
    whole = collection(counts)

    def measure(fold):
        assert len(fold.images) == min(size, len(counts))
        assert fold.vectors[:, 0].tolist() == list(map(int, fold.images))
        return pd.concat(query_labels(fold, direction) for direction in DIRECTIONS)

    rows = over_folds(whole, size, measure)
    texts = rows.dropna(subset="caption")
    assert sorted(texts["caption"]) == sorted(whole.captions)
    assert (texts["caption"] == "of " + texts["image"]).all()
    assert rows["image"][rows["caption"].isna()].tolist() == whole.images


def test_metrics_are_means_over_folds():
    rows = pd.DataFrame({"image": list("abcd"), "fold": [1, 1, 2, 2], "rank": [0, 0, 1, 30]})
    means = fold_means(pd.concat(rows.assign(direction=direction) for direction in DIRECTIONS))
    assert means["text_to_image"] == {"R@1": 50, "R@5": 75, "R@10": 75, "medr": 8.5, "meanr": 8.75}
