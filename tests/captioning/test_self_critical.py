import itertools
import math
from collections import Counter
from statistics import fmean

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from simicl.captioning.batch import Batch
from simicl.captioning.decoding import forbidden_words, sample_captions
from simicl.captioning.hyperparameters import Recipe, TrainSettings
from simicl.captioning.self_critical import Reward, advantages, policy_loss, train_self_critically
from simicl.captioning.training import train_captioner
from simicl.curriculum.buckets import LEFT_OUT
from simicl.curriculum.plan import Plan
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.vocabulary import END, SPECIAL_WORDS, START, Vocabulary, VocabularySettings

pytestmark = pytest.mark.usefixtures("in_fp32")
CPU = torch.device("cpu")
WORDS = ["a", "dog", "with", "ball", "runs", "cat"]
VOCABULARY = Vocabulary([*SPECIAL_WORDS, *WORDS], 16)


def sentences(words):
    return st.lists(st.sampled_from(words), min_size=1, max_size=9).map(" ".join)


@given(
    st.lists(
        st.tuples(sentences(WORDS), st.lists(sentences([*WORDS, "rare"]), min_size=1, max_size=4)),
        min_size=2,
        max_size=6,
    )
)
def test_the_reward_is_pycocoevalcaps_cider_with_an_end_token(photos):
    reward = Reward([references for _, references in photos], VOCABULARY)
    ours = [reward(n, [VOCABULARY.encode(caption)])[0] for n, (caption, _) in enumerate(photos)]
    references = {n: [f"{text} end" for text in own] for n, (_, own) in enumerate(photos)}
    captions = {n: [f"{caption} end"] for n, (caption, _) in enumerate(photos)}
    np.testing.assert_allclose(ours, Cider().compute_score(references, captions)[1], atol=1e-9)


def test_a_dangling_ending_earns_less():
    reward = Reward([["A dog with a ball."], ["cat"]], VOCABULARY)
    # Both are four of the reference's words in a row.
    whole, dangling = reward(0, list(map(VOCABULARY.encode, ["dog with a ball", "a dog with a"])))
    assert whole > 1.3 * dangling


def test_each_sample_is_compared_with_the_others_of_its_photo():
    found = advantages(np.array([[1.0, 2.0, 6.0], [5.0, 5.0, 5.0]]))
    np.testing.assert_allclose(found, [[-3, -1.5, 4.5], [0, 0, 0]])


def test_samples_follow_the_distribution_that_the_loss_differentiates(
    random_captioner, architecture
):
    model = random_captioner(0, vocabulary=5, max_words=3, architecture=architecture)
    regions, draws = torch.randn(2, 3, 5), 4000
    captions = [list(c) for n in (1, 2, 3) for c in itertools.product((3, 4), repeat=n)]

    def probability(image, caption):
        batch = Batch.collate(regions[[image]].numpy(), [[caption]], CPU)
        loss = policy_loss(model, batch, np.ones((1, 1)), forbidden_words(model.sizes, CPU))
        return math.exp(-loss.item() * (len(caption) + 1))

    for image, samples in enumerate(sample_captions(model, regions, draws)):
        assert not {START, END} & {word for sample in samples for word in sample}
        counts, expected = Counter(map(tuple, samples)), [probability(image, c) for c in captions]
        assert sum(expected) == pytest.approx(1, abs=1e-4)
        np.testing.assert_allclose(
            [counts[tuple(c)] / draws for c in captions], expected, atol=0.03
        )


def test_it_raises_the_reward_and_keeps_only_better_weights(
    table, tiny_siglip, small_model, tmp_path
):
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=2), tmp_path / "features")
    features, pairs = ImageFeatures(tmp_path / "features"), table.only("train").pairs
    plan = Plan.of(pairs.assign(bucket=[1, 1, LEFT_OUT] * 12))
    validation = References(table.only("val").captions_by_image())
    settings = TrainSettings(
        batch_pairs=30,
        learning_rate=0.01,
        warmup_steps=5,
        weight_decay=0.0,
        label_smoothing=0.0,
        max_gradient_norm=1.0,
        average_decay=0.5,
        min_steps_per_validation=20,
        patience=1,
        max_steps=5,
        self_critical_steps=80,
        self_critical_learning_rate=0.01,
    )
    recipe = Recipe(
        vocabulary=VocabularySettings(min_count=2, max_words=8), model=small_model, train=settings
    )
    first, curve = train_captioner(plan, features, validation, recipe, 0)
    rest = plan, features, validation, settings, 0

    trained, both = train_self_critically(first, curve, *rest)
    assert both["step"].tolist() == [5, 25, 45, 65, 85]
    assert both["self_critical"].tolist() == [False, True, True, True, True]
    assert set(both["active_pairs"]) == {24}
    assert both["loss"].iloc[-1] < 1.5 * both["loss"].iloc[1] < 0
    best = fmean(validation.cider_by_image(trained.caption(features, validation.images, 1)))
    assert best == both["CIDEr"].max() > curve["CIDEr"].max()

    kept, _ = train_self_critically(first, curve.assign(CIDEr=1000.0), *rest)
    assert (
        fmean(validation.cider_by_image(kept.caption(features, validation.images, 1)))
        == curve["CIDEr"].max()
    )
