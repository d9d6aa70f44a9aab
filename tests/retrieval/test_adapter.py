from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from simicl.core.errors import InputError
from simicl.core.files import read_record
from simicl.encoders import cached
from simicl.report.retrieval import summary_text
from simicl.retrieval import adapter, study
from simicl.retrieval.confidence import SHIPPED_FILE, save_calibrations
from simicl.retrieval.hyperparameters import VseEvaluateSettings, VseSettings, VseTrainSettings
from simicl.retrieval.retriever import PlainRetriever, Retriever
from simicl.retrieval.search import Searcher
from simicl.retrieval.training import fit, new_retriever, validation_score

SETTINGS = VseSettings(architecture="adapter", adapter_width=32)
QUICK = VseTrainSettings(epochs=4, decay_epoch=3, learning_rate=2.0, adapter_batch_pairs=32)


@pytest.fixture
def encoder(monkeypatch):
    """Reads the words of `invent`. The one named "muddled" swaps two pairs of them."""

    def checkpoint(name):
        order = [1, 0, 3, 2, *range(4, 12)] if name == "muddled" else list(range(12))

        class Words:
            def embed_captions(self, captions):
                named = ([order[int(word[4:])] for word in text.split()] for text in captions)
                return {"pooled": np.float32([np.eye(12)[own].sum(0) for own in named])}

        is_default = name == "default"
        digest = read_record(SHIPPED_FILE)["encoder_sha256"] if is_default else name
        return cached.PretrainedModel("words", digest, Words)

    monkeypatch.setattr(cached, "find_checkpoint", checkpoint)
    torch.manual_seed(0)
    return cached.CachedEncoder


@given(st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_the_loss_matches_a_loop_and_a_photos_other_caption_is_no_negative(owners):
    cosines = torch.rand(len(owners), len(owners), generator=torch.manual_seed(len(owners)))
    total = 0.0
    for pair, matrix in product(range(len(owners)), (cosines, cosines.T)):
        logits = matrix[pair].numpy() / adapter.TEMPERATURE
        rivals = [n for n, owner in enumerate(owners) if owner != owners[pair] or n == pair]
        total += logsumexp(logits[rivals]) - logits[pair]
    related = torch.tensor(owners)[:, None] == torch.tensor(owners)
    loss = adapter.contrastive_loss(cosines, related)
    assert loss == pytest.approx(total / len(owners), abs=1e-3)


def test_it_starts_as_the_identity(encoder, invent):
    data, plain = invent(10, seed=0), PlainRetriever(encoder("right"))
    fresh = new_retriever(data, SETTINGS, plain.feature_recipe)
    torch.testing.assert_close(fresh.embed(data), plain.embed(data))


def test_it_learns_what_the_encoder_has_wrong_and_its_folder_is_searched(encoder, invent, tmp_path):
    training, validation, muddled = invent(300, seed=0), invent(80, seed=1), encoder("muddled")
    retriever = new_retriever(training, SETTINGS, muddled.recipe)
    curve = fit(retriever, training, validation, QUICK)
    retriever.save(tmp_path)
    assert curve["epoch"].tolist() == [0, 1, 2, 3, 4]
    best = validation_score(Retriever.load(tmp_path), validation)
    assert best == curve["recall_sum"].max() > curve["recall_sum"][0] + 50

    settings = VseEvaluateSettings(samples=[1, 6], temperatures=[0.5, 0.05])
    choices = study.choose(retriever, validation, settings)
    done = study.run_study(retriever, None, invent(60, 2), {"x": invent(30, 3)}, choices, settings)
    trained, untrained = (
        done.table[row]["text_to_image"] for row in (study.AVERAGED, study.UNTRAINED)
    )
    assert trained["R@1"] > untrained["R@1"] + 10
    said = summary_text(done, choices)
    assert "the best measure on validation was" in said and "epistemic" not in said
    assert done.queries["epistemic"].isna().all() and set(done.extremes["measure"]) == {"entropy"}

    save_calibrations(tmp_path, choices.calibrations)
    photos = np.float32(np.eye(12)[[[0, 2, 5], [1, 3, 5], [7, 8, 9]]].sum(1))
    found = Searcher(tmp_path).photos_by_text("word0 word2 word5", photos, 1)
    assert (found.matches[0].target, found.epistemic) == (0, None)
    assert Searcher(muddled).photos_by_text("word0 word2 word5", photos, 1).matches[0].target == 1


def test_on_a_few_wrong_pairs_it_stays_untrained_and_takes_the_encoders_calibration(
    encoder, invent
):
    training, validation, right = invent(12, seed=0), invent(20, seed=1), encoder("default")
    training = replace(training, captions=training.captions[::-1])
    retriever = new_retriever(training, SETTINGS, right.recipe)
    fit(retriever, training, validation, QUICK)
    torch.testing.assert_close(retriever.embed(validation), PlainRetriever(right).embed(validation))

    settings = VseEvaluateSettings(samples=[1, 4])
    choices = study.choose(retriever, validation, settings)
    assert "Flickr8k" in choices.calibrations["text_to_image"].source
    done = study.run_study(retriever, None, invent(20, 2), {"x": invent(20, 3)}, choices, settings)
    assert done.table[study.AVERAGED] == done.table[study.UNTRAINED]


@pytest.mark.parametrize("each", [1, 2])
def test_the_encoders_calibration_is_taken_for_as_many_captions_as_the_photos_have(
    encoder, invent, each
):
    validation = invent(20, seed=1).with_captions(20 * each)
    retriever = new_retriever(validation, SETTINGS, encoder("default").recipe)
    chosen = study.choose(retriever, validation, VseEvaluateSettings(samples=[1, 4])).calibrations
    assert ("one caption" in chosen["image_to_text"].source) == (each == 1)
    assert "their captions" in chosen["text_to_image"].source


def test_an_encoder_with_no_text_tower_is_refused(invent, tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.ViTModel(transformers.ViTConfig(**sizes)).save_pretrained(tmp_path / "vit")
    transformers.ViTImageProcessor().save_pretrained(tmp_path / "vit")
    recipe = cached.CachedEncoder(str(tmp_path / "vit")).recipe
    with pytest.raises(InputError, match=r"An adapter needs retrieval\.encoder to read texts"):
        new_retriever(invent(4, seed=0), SETTINGS, recipe)
