"""A memory that holds only a part of a batch changes no result."""

import numpy as np
import pytest
import torch

from simicl.captioning import decoding, self_critical, training
from simicl.captioning.chat_captioner import ChatCaptioner
from simicl.captioning.fine_tuning import fine_tune
from simicl.captioning.hyperparameters import PretrainedSettings, Recipe, TrainSettings
from simicl.captioning.model_folder import pretrained_captioner
from simicl.captioning.transformer import TransformerCaptioner
from simicl.captioning.tree_captioner import TreeCaptioner, TreeWriter
from simicl.core.device_memory import Halving
from simicl.core.errors import InputError
from simicl.curriculum.plan import Plan
from simicl.encoders.cached_vlm import CachedVlm
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features
from simicl.evaluation.references import References
from simicl.pairs.vocabulary import VocabularySettings
from simicl.training.learner import Learner

pytestmark = pytest.mark.usefixtures("in_fp32")
TRAIN = TrainSettings(
    batch_pairs=18,
    learning_rate=1e-5,
    warmup_steps=1,
    weight_decay=0.0,
    label_smoothing=0.1,
    max_gradient_norm=1.0,
    average_decay=0.0,
    min_steps_per_validation=2,
    patience=9,
    max_steps=2,
    self_critical_steps=1,
)


@pytest.fixture
def data_for(table, tiny_siglip, tmp_path):
    def make(*vlm):
        extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=1), tmp_path, *vlm)
        pairs = table.only("train").pairs.assign(bucket=1, weight=np.linspace(0.5, 1, 36))
        validation = References(table.only("val").captions_by_image())
        return Plan.of(pairs), ImageFeatures(tmp_path), validation

    return make


@pytest.fixture
def limit(monkeypatch):
    """Makes a method run out of memory on a batch of over `most`. Returns the sizes refused."""
    monkeypatch.setattr(decoding, "_halving", Halving("photo"))

    def plant(owner, name, size_of, most):
        plain, refused = getattr(owner, name), []

        def run_out(size):
            refused.append(size)
            raise torch.OutOfMemoryError("CUDA out of memory.")

        def limited(*arguments, **options):
            result = plain(*arguments, **options)
            if (size := size_of(*arguments, **options)) > most:
                if not getattr(result, "requires_grad", False):
                    run_out(size)
                # At the backward pass's end, when most gradients are there already.
                first = next(w for w in arguments[0].parameters() if w.requires_grad)
                hook = first.register_hook(lambda _: (hook.remove(), run_out(size)))
            return result

        monkeypatch.setattr(owner, name, limited)
        return refused

    return plant


@pytest.fixture
def gradients(monkeypatch):
    """Of every step."""
    seen, plain = [], Learner.follow_gradients

    def noting(learner, rate):
        own = (w.grad.flatten() for w in learner.model.parameters() if w.requires_grad)
        seen.append(torch.cat(list(own)))
        plain(learner, rate)

    monkeypatch.setattr(Learner, "follow_gradients", noting)
    return seen


def assert_halves_agree(gradients):
    whole, halved = torch.stack(gradients).chunk(2)
    assert ((whole - halved).norm(dim=1) < 1e-3 * whole.norm(dim=1)).all()


def test_a_captioner_from_nothing(data_for, small_model, limit, gradients):
    plan, features, validation = data = data_for()
    model = small_model.model_copy(update={"dropout": 0.0})
    recipe = Recipe(
        vocabulary=VocabularySettings(min_count=2, max_words=6), model=model, train=TRAIN
    )

    def run():
        first = training.train_captioner(*data, recipe, 0)
        _, curve = self_critical.train_self_critically(*first, *data, TRAIN, 0)
        captions = first[0].caption(features, validation.images, 2)
        return curve["loss"], first[0].negative_log_likelihoods(plan.pairs, features), captions

    losses, likelihoods, captions = run()
    refused = limit(TransformerCaptioner, "forward", lambda _, batch: len(batch.lengths), 5)
    unsearched = limit(decoding, "beam_search", lambda _, regions, *more: len(regions), 1)
    halved = run()
    assert refused[:2] == [18, 9] and 15 in refused and unsearched == [4, 2]
    assert_halves_agree(gradients)
    np.testing.assert_allclose([*halved[0], *halved[1]], [*losses, *likelihoods], rtol=1e-4)
    assert halved[2] == captions

    limit(TransformerCaptioner, "forward", lambda *_: 1, 0)
    with pytest.raises(InputError, match="does not suffice for even one pair"):
        run()


def test_a_pretrained_captioner(data_for, tiny_vlm, limit, gradients):
    plan, features, validation = data = data_for(tiny_vlm)

    def run():
        trained, _ = fine_tune(*data, PretrainedSettings(max_tokens=5), TRAIN, 0)
        captions = trained.caption(features, validation.images, 2)
        return trained.negative_log_likelihoods(plan.pairs, features), captions

    likelihoods, captions = run()
    refused = limit(TreeWriter, "forward", lambda _, forest, *more: len(forest.pairs), 4)
    unwritten = limit(TreeCaptioner, "_cache", lambda _, prompt, tokens, recur: len(tokens), 1)
    halved = run()
    assert refused and unwritten == [4, 2]
    assert_halves_agree(gradients)
    np.testing.assert_allclose(halved[0], likelihoods, rtol=1e-4)
    assert halved[1] == captions


def test_a_chat_model(table, tiny_chat_model, limit):
    base = CachedVlm(tiny_chat_model("llava"))
    captioner = pretrained_captioner(base, PretrainedSettings(max_tokens=4))
    assert isinstance(captioner, ChatCaptioner)
    whole = captioner.caption_photos(table.only("val"), 1)
    refused = limit(base.model, "generate", lambda input_ids, **more: len(input_ids), 1)
    assert captioner.caption_photos(table.only("val"), 1) == whole and refused == [4, 2]
