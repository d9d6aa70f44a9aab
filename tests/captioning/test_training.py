import copy
import json
import math
from dataclasses import replace
from itertools import chain
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.captioner import learner_for, take_step
from simicl.captioning.batch import Batch
from simicl.captioning.captioner import Sizes
from simicl.captioning.decoding import caption_images
from simicl.captioning.hyperparameters import Recipe, TrainSettings
from simicl.captioning.likelihood import negative_log_likelihoods
from simicl.captioning.model_folder import TrainedCaptioner, build_captioner
from simicl.captioning.rounds import rounds_of
from simicl.captioning.training import (
    CrossEntropy,
    cross_entropy,
    own_word_rate_at,
    train_captioner,
)
from simicl.captioning.training_set import TrainingSet
from simicl.core.errors import InputError
from simicl.curriculum.batches import epoch_batches
from simicl.curriculum.plan import Plan
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.vocabulary import Vocabulary, VocabularySettings
from simicl.training.loop import TrainingLoop

VOCABULARY = VocabularySettings(min_count=2, max_words=8)
TRAIN = TrainSettings(
    batch_pairs=6,
    learning_rate=0.02,
    warmup_steps=10,
    weight_decay=0.01,
    label_smoothing=0.05,
    max_gradient_norm=1.0,
    average_decay=0.9,
    min_steps_per_validation=1,
    patience=1,
    max_steps=1000,
)


def plan_of(buckets, photos=None):
    rows = np.arange(len(buckets))
    pairs = {"row": rows, "image": rows if photos is None else photos, "caption": ""}
    return Plan.of(pd.DataFrame(pairs | {"bucket": buckets}))


def learning_rate_at(step, settings):
    return rounds_of(plan_of([1]), settings, 0).learning_rate(step)


@pytest.fixture
def features(table, tiny_siglip, tmp_path):
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=2), tmp_path / "features")
    return ImageFeatures(tmp_path / "features")


@pytest.fixture
def pairs(table):
    """Every photo has one caption in each of three buckets."""
    return table.only("train").pairs.assign(bucket=[1, 2, 3] * 12)


@pytest.fixture
def scripted(pairs, features, small_model):
    """Trains with given validation scores, and also returns the weights that each was given for."""

    def run(scores, **changes):
        vocabulary = Vocabulary.count(pairs["caption"], VOCABULARY)
        model = build_captioner(small_model, Sizes(5, 16, len(vocabulary), 8))
        settings, validated = TRAIN.model_copy(update=changes), []

        def validate(candidate):
            assert model.training and not candidate.training
            validated.append(copy.deepcopy(candidate.state_dict()))
            return [scores[len(validated) - 1]]

        training_set = TrainingSet(pairs, features, vocabulary)
        task = CrossEntropy(
            model, training_set, rounds_of(Plan.of(pairs), settings, 0), validate, settings, 0
        )
        return *TrainingLoop(task).run(), validated

    return run


def test_the_curve_records_merges_and_the_best_of_all_phases_is_kept(scripted):
    best, curve, validated = scripted([1, 5, 4, 3, 2])
    assert curve["step"].tolist() == [2, 4, 6, 10, 16]
    assert curve["active_pairs"].tolist() == [12, 12, 12, 24, 36]
    assert curve["merged"].tolist() == [False, False, True, True, False]
    assert curve["seconds"].is_monotonic_increasing
    torch.testing.assert_close(best.state_dict(), validated[1], atol=0, rtol=0)
    assert not torch.equal(best.word_vectors, validated[-1]["word_vectors"])


def test_on_a_budget_the_last_weights_are_kept_though_earlier_ones_scored_higher(scripted):
    budget = {"stop": "budget", "max_steps": 40, "min_steps_per_validation": 10}
    kept, curve, validated = scripted([9, 5, 4, 3], **budget)
    assert curve["step"].tolist() == [10, 20, 30, 40] and curve["phase"].iloc[-1] == 3
    torch.testing.assert_close(kept.state_dict(), validated[-1], atol=0, rtol=0)


def test_short_epochs_repeat_until_a_validation_is_due(scripted):
    _, curve, _ = scripted([3, 2, 1, 0], min_steps_per_validation=5)
    assert curve["step"].tolist() == [6, 12, 20, 26]


def test_the_cap_ends_training_with_a_validation(scripted):
    _, curve, _ = scripted([3, 2, 1], max_steps=7)
    assert curve["step"].tolist() == [2, 4, 7]
    assert curve["merged"].tolist() == [False, True, False]
    assert curve[["phase", "phases"]].iloc[-1].tolist() == [2, 3]


@pytest.mark.parametrize("seed", range(20))
def test_further_validations_leave_the_batches_as_they_are_even_after_a_restart(seed):
    rng = np.random.default_rng(seed)
    pairs, most, validations, between = (int(rng.integers(4, top)) for top in (300, 90, 9, 30))
    most += validations

    def rounds(min_validations):
        changes = {"max_steps": most, "min_steps_per_validation": between, "patience": 1000}
        settings = TRAIN.model_copy(update=changes | {"min_validations": min_validations})
        step, state = 0, None
        while True:
            task = rounds_of(plan_of(np.ones(pairs, int), np.arange(pairs) // 3), settings, seed)
            if state:
                task.restore(json.loads(state))
            if not (plan := task.after(step)):
                return
            task.end(step := step + len(plan), 0)
            state = json.dumps(task.state())
            yield [batch.tolist() for batch in plan]

    cut = list(rounds(validations))
    assert list(chain(*cut)) == list(chain(*rounds(1)))
    even = {math.ceil(most * part / validations) for part in range(1, validations + 1)}
    assert even <= set(np.cumsum([*map(len, cut)]))


def test_a_merge_within_an_epoch_starts_a_whole_new_one():
    settings = TRAIN.model_copy(update={"max_steps": 40, "min_validations": 4, "batch_pairs": 1})
    task = rounds_of(plan_of(np.arange(30) // 25 + 1), settings, 0)
    for step in (0, 10):
        assert len(task.after(step)) == 10
        merged = task.end(step + 10, -step)["merged"]
    assert merged and len(set(np.concatenate([*task.after(20), *task.after(30)]))) == 20


@pytest.mark.parametrize("seed", range(60))
def test_on_a_budget_any_plan_gets_equal_batches_that_cover_it_even_after_a_restart(seed):
    rng = np.random.default_rng(seed)
    pairs, batch, count = int(rng.integers(20, 200)), int(rng.integers(1, 30)), 1 + seed % 5
    buckets = rng.permutation(
        np.arange(pairs) % (count + 1) if seed % 2 else np.arange(pairs) % count + 1
    )
    steps = math.ceil(pairs / batch) * int(rng.choice([1, 1, 2, 7]))
    clock = sorted(rng.integers(1, 2 * steps + 1, count - 1).tolist()) if seed % 3 == 0 else []
    plan = replace(plan_of(buckets, np.arange(pairs) // 3), merge_steps=clock)
    changes = {"stop": "budget", "max_steps": steps, "batch_pairs": batch}
    settings, scores = TRAIN.model_copy(update=changes), rng.random(steps + 1)

    def batches(restarts):
        rounds, done = rounds_of(plan, settings, seed), []
        while following := rounds.after(len(done)):
            done += following
            rounds.end(len(done), scores[len(done)])
            if restarts:
                state, rounds = json.dumps(rounds.state()), rounds_of(plan, settings, seed)
                rounds.restore(json.loads(state))
        return np.array(done)

    trained = batches(restarts=False)
    assert trained.shape == (steps, batch)
    assert set(trained.ravel()) == set(np.flatnonzero(buckets))
    firsts = [np.argmax(buckets[trained.ravel()] == bucket) for bucket in range(1, count + 1)]
    assert firsts == sorted(firsts)
    np.testing.assert_array_equal(batches(restarts=True), trained)


def test_on_a_budget_a_stall_merges_early_and_a_share_of_the_steps_at_the_latest():
    changes = {"stop": "budget", "max_steps": 90, "batch_pairs": 10}
    settings = TRAIN.model_copy(update=changes | {"min_validations": 30})

    def merges(score):
        rounds = rounds_of(plan_of(np.arange(30) // 10 + 1), settings, 0)
        return [step for step in range(3, 91, 3) if rounds.end(step, score(step))["merged"]]

    assert merges(lambda step: step) == [30, 60]
    assert merges(lambda step: -step) == [6, 9]


def test_on_a_budget_the_rate_falls_to_nothing():
    settings = TRAIN.model_copy(update={"stop": "budget"})
    rates = [learning_rate_at(step, settings) for step in (5, 10, 501, 751, 1000)]
    assert rates == pytest.approx([0.01, 0.02, 0.02, 0.01, 0.00004])


def test_a_loss_that_blows_up_is_an_error(scripted):
    with pytest.raises(InputError, match=r"Lower train.learning_rate"):
        scripted(range(9), learning_rate=1e30)


def test_batches_pair_the_active_captions_with_their_own_photos(pairs, features):
    vocabulary = Vocabulary.count(pairs["caption"], VocabularySettings(min_count=1, max_words=8))
    active, rng = np.flatnonzero(pairs["bucket"] == 3), np.random.default_rng(0)
    training_set = TrainingSet(pairs, features, vocabulary)
    ((_, batch),) = training_set.batches(
        epoch_batches(training_set.row_of_pair, active, 50, rng), torch.device("cpu")
    )
    for regions, words in zip(batch.regions, batch.targets.view(12, 3), strict=True):
        number = int(vocabulary.decode(words[:2]).removeprefix("photo "))
        expected = features.regions(features.rows_of([f"photo{number:02}.jpg"]))[0]
        np.testing.assert_array_equal(regions, expected)


def test_the_schedule():
    rates = [learning_rate_at(step, TRAIN) for step in (1, 5, 10, 40, 1000)]
    assert rates == pytest.approx([0.002, 0.01, 0.02, 0.01, 0.002])


def test_the_recurrent_models_schedules():
    decay = {"schedule": "step-decay", "decay_every": 100, "decay_factor": 0.5}
    sampling = {"scheduled_sampling_max": 0.25, "scheduled_sampling_every": 100}
    settings, steps = TRAIN.model_copy(update=decay | sampling), (5, 100, 101, 201, 901)
    rates = [learning_rate_at(step, settings) for step in steps]
    assert rates == pytest.approx([0.01, 0.02, 0.01, 0.005, 0.02 / 2**9])
    assert [own_word_rate_at(step, settings) for step in steps] == [0, 0, 0.05, 0.1, 0.25]


@pytest.mark.parametrize(("decay", "share_of_old"), [(0.0, 0.0), (0.9, 0.1)])
def test_the_weight_average_after_one_step(random_captioner, decay, share_of_old):
    model = random_captioner(0)
    old = model.word_vectors.detach().clone()
    learner = learner_for(model, TRAIN.model_copy(update={"average_decay": decay}))
    take_step(
        learner, Batch.collate(np.ones((1, 3, 5), np.float32), [[[4, 5]]], torch.device("cpu"))
    )
    assert not torch.equal(model.word_vectors, old)
    expected = share_of_old * old + (1 - share_of_old) * model.word_vectors
    torch.testing.assert_close(learner.average.word_vectors, expected)


@pytest.mark.parametrize("bf16", [False, True])
def test_training_learns_repeats_and_reopens(
    table, pairs, features, small_model, architecture, tmp_path, monkeypatch, bf16
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: bf16)
    validation = References(table.only("val").captions_by_image())
    settings = TRAIN.model_copy(update={"min_steps_per_validation": 40, "max_steps": 130})
    model = small_model.model_copy(update={"architecture": architecture})
    recipe = Recipe(vocabulary=VOCABULARY, model=model, train=settings)
    short = recipe.with_steps(8)

    def train(recipe, seed):
        return train_captioner(Plan.of(pairs), features, validation, recipe, seed)

    first, again, other = (train(short, seed)[0].model for seed in (1, 1, 2))
    torch.testing.assert_close(first.state_dict(), again.state_dict(), atol=0, rtol=0)
    assert not torch.equal(first.region_positions, other.region_positions)

    trained, curve = train(recipe, 0)
    trained.save(tmp_path / "model")
    reopened = TrainedCaptioner.load(tmp_path / "model")
    assert reopened.feature_recipe["grid"] == 2
    captions = caption_images(reopened.model, reopened.vocabulary, features, validation.images, 1)
    assert fmean(validation.cider_by_image(captions)) == curve["CIDEr"].max()
    for caption, colour in zip(captions.values(), ("red", "green", "blue", "yellow"), strict=True):
        assert caption in (f"a {colour} square", f"it is {colour} plain {colour}")


def test_a_pairs_loss_counts_by_its_weight(pairs, features, small_model, in_fp32):
    vocabulary = Vocabulary.count(pairs["caption"], VocabularySettings(min_count=1, max_words=8))
    weights = np.random.default_rng(0).random(len(pairs))
    plain, weighted = (
        TrainingSet(pairs.assign(weight=w), features, vocabulary) for w in (1, weights)
    )
    _, regions, width = plain.sample_regions().shape
    model = build_captioner(small_model, Sizes(regions, width, len(vocabulary), 8)).eval()
    chosen, device = np.array([4, 0, 9, 3, 1]), model.feature_mean.device
    batch = weighted.batch(chosen, device)
    summed = (negative_log_likelihoods(model, plain) * weights)[chosen].sum()
    assert cross_entropy(model, batch).item() == pytest.approx(summed / len(batch.targets), 1e-4)


@pytest.mark.parametrize("architecture", ["butd", "aoanet"])
def test_an_lstm_starts_at_the_frequencies_of_the_words(
    table, pairs, features, small_model, architecture
):
    pairs = pairs.assign(caption=["a dog", "a a cat"] * 18)
    model = small_model.model_copy(update={"architecture": architecture})
    still = TRAIN.model_copy(update={"learning_rate": 1e-9, "max_steps": 1})
    recipe = Recipe(vocabulary=VOCABULARY, model=model, train=still)
    validation = References(table.only("val").captions_by_image())
    trained, _ = train_captioner(Plan.of(pairs), features, validation, recipe, 0)

    counts = {"<start>": 0, "<end>": 36, "<unknown>": 0, "a": 54, "dog": 18, "cat": 18}
    expected = [(counts[word] + 1) / 132 for word in trained.vocabulary.words]
    assert trained.model.word_output.bias.exp().tolist() == pytest.approx(expected, rel=1e-4)
