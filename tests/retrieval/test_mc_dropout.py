import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import entropy
from torch.nn.functional import normalize

from simicl.retrieval import ranks
from simicl.retrieval.collection import DIRECTIONS
from simicl.retrieval.confidence import weigh
from simicl.retrieval.mc_dropout import Predictions, sampled_queries


def brute_force(queries, targets, temperature):
    """With every sample's softmax in memory, in float64."""
    cosines = np.einsum("mqd,mtd->mqt", queries.double(), targets.double())
    samples = softmax(cosines / temperature, axis=2)
    return samples.mean(0), entropy(samples.mean(0), axis=1), samples.var(0).mean(1)


@given(
    st.tuples(st.integers(1, 8), st.integers(1, 7), st.integers(2, 300)),
    st.sampled_from([0, 0.02, 1]),
    st.integers(1, 900),
)
def test_blocks_match_brute_force(shape, noise, block):
    samples, query_count, target_count = shape
    torch.manual_seed(block)
    queries, targets = (
        normalize(torch.randn(count, 6) + noise * torch.randn(samples, count, 6), dim=2)
        for count in (query_count, target_count)
    )
    targets[:, 1] = targets[:, 0]  # a tie
    predictions = Predictions([1.0, 0.02])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranks, "SCORES_AT_ONCE", block)
        for sample in zip(queries, targets, strict=True):
            predictions.add(*sample)
        for temperature, prediction in predictions.at.items():
            mean, doubt, variance = brute_force(queries, targets, temperature)
            np.testing.assert_allclose(prediction.mean, mean, atol=1e-5)
            np.testing.assert_allclose(prediction.entropy(), doubt, atol=1e-4)
            np.testing.assert_allclose(prediction.epistemic(), variance, rtol=1e-2, atol=1e-14)

    fixed = targets[:1].expand_as(targets)
    mean, doubt, variance = brute_force(queries[:, :1], fixed, 0.1)
    found = weigh((queries[:, 0] @ targets[0].T).numpy(), np.zeros(target_count), 0.1, 2)
    np.testing.assert_allclose(found.probabilities, np.sort(mean[0])[:-3:-1], atol=1e-5)
    assert (found.entropy, found.epistemic) == pytest.approx((doubt[0], variance[0]), abs=1e-4)


def test_each_querys_row_matches_brute_force_with_uneven_captions(trained, invent):
    retriever, collection = trained[0], invent(15, seed=2)
    torch.manual_seed(0)
    rows = sampled_queries(retriever, collection, dict.fromkeys(DIRECTIONS, (0.1,)), [2, 5])
    torch.manual_seed(0)
    photos, texts = (
        torch.stack(s).cpu() for s in zip(*retriever.sample(collection, 5), strict=True)
    )
    assert not torch.equal(photos[0], photos[1]) and not torch.equal(texts[0], texts[1])

    for direction, sides, names in (
        ("image_to_text", (photos, texts), collection.captions),
        ("text_to_image", (texts, photos), collection.images),
    ):
        for count in (2, 5):
            mean, doubt, variance = brute_force(*(side[:count] for side in sides), 0.1)
            own = rows[(rows["direction"] == direction) & (rows["samples"] == count)]
            np.testing.assert_allclose(own["entropy"], doubt, atol=1e-4)
            np.testing.assert_allclose(own["epistemic"], variance, rtol=1e-3)
            queries, targets = collection.owners(direction)
            in_order = targets[np.argsort(-mean)] == queries[:, None]
            assert own["rank"].tolist() == in_order.argmax(1).tolist()
            assert own["matches"].str[0].tolist() == [names[best] for best in mean.argmax(1)]
