from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.models import VGG19_Weights, vgg19

from simicl.core.errors import InputError
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.vgg import Vgg
from simicl.retrieval import training
from simicl.retrieval.collection import Collection, embed_table
from simicl.retrieval.hyperparameters import VseTrainSettings
from simicl.retrieval.retriever import Retriever
from simicl.retrieval.training import fit, new_retriever, validation_score
from simicl.retrieval.vse import hinge_loss, last_states, pack


@given(st.lists(st.integers(0, 3), min_size=1, max_size=6), st.booleans())
def test_the_loss_matches_a_loop_and_a_photos_other_caption_is_no_negative(owners, hardest):
    cosines = torch.rand(len(owners), len(owners), generator=torch.manual_seed(len(owners)))
    total = 0.0
    for pair, matrix in product(range(len(owners)), (cosines, cosines.T)):
        negatives = [matrix[pair, n] for n, owner in enumerate(owners) if owner != owners[pair]]
        hinges = [0, *(max(0, 0.2 - matrix[pair, pair] + negative) for negative in negatives)]
        total += float(max(hinges) if hardest else sum(hinges))
    related = torch.tensor(owners)[:, None] == torch.tensor(owners)
    assert hinge_loss(cosines, related, 0.2, hardest) == pytest.approx(
        total / len(owners), abs=1e-5
    )


@settings(max_examples=20)
@given(st.lists(st.lists(st.integers(0, 8), min_size=1, max_size=6), min_size=1, max_size=6))
def test_the_unrolled_gru_has_the_states_and_gradients_of_torchs(captions):
    torch.manual_seed(0)
    gru, vectors, weights = torch.nn.GRU(4, 5), torch.randn(9, 4), torch.randn(len(captions), 5)
    packed = pack(captions, torch.device("cpu"))
    fast = last_states(gru, packed._replace(data=vectors[packed.data]))
    plain = torch.cat([gru(vectors[caption])[1] for caption in captions])
    results = [
        (states, *torch.autograd.grad((states * weights).sum(), list(gru.parameters())))
        for states in (fast, plain)
    ]
    torch.testing.assert_close(*results)


def test_it_learns_and_reopens_with_its_best_weights(trained, invent, tmp_path):
    retriever, curve = trained
    retriever.save(tmp_path)
    score = validation_score(Retriever.load(tmp_path), invent(40, seed=1))
    assert score == curve["recall_sum"].max() > 480


@pytest.mark.parametrize("bf16", [False, True])
def test_dropout_stays_on_after_validation_and_the_best_epoch_is_kept(
    invent, small_vse, monkeypatch, bf16
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: bf16)
    data, steps, validated = invent(10, seed=0), [], []
    retriever = new_retriever(data, small_vse, {})

    def loss(cosines, related, margin, hardest):
        steps.append((retriever.model.training, hardest))
        return hinge_loss(cosines, related, margin, hardest)

    def validate(retriever, validation):
        validated.append(retriever.embed(validation)[1])
        return [1, 3, 2][len(validated) - 1]

    monkeypatch.setattr(training, "hinge_loss", loss)
    monkeypatch.setattr(training, "validation_score", validate)
    fit(retriever, data, data, VseTrainSettings(epochs=3, summed_epochs=1, min_steps_per_epoch=2))
    assert steps == [(True, False)] * 2 + [(True, True)] * 4
    assert torch.equal(retriever.embed(data)[1], validated[1])
    assert not torch.equal(validated[1], validated[2])


@torch.no_grad()
def test_vgg_caches_fc6_and_keeps_both_its_dropouts(table, small_vse, tmp_path, in_fp32):
    """With random weights in torchvision's own layout."""
    torch.manual_seed(0)
    with torch.device("meta"):
        plain = vgg19()
    for weight in plain.to_empty(device="cpu").eval().parameters():
        weight.uniform_(-1, 1).mul_((6 / weight[0].numel()) ** 0.5 if weight.dim() > 1 else 0.01)
    torch.save(plain.state_dict(), file := tmp_path / "vgg19.pth")
    part = table.only("val")
    vectors = embed_table(part, CachedEncoder(f"vgg19:{file}"))
    data = Collection.of(part.pairs, vectors)
    new_retriever(data, small_vse, vectors.recipe, Vgg(file).fc7()).save(tmp_path / "model")
    tail = Retriever.load(tmp_path / "model").model.image_input.cpu()

    pixels = VGG19_Weights.IMAGENET1K_V1.transforms()(
        Image.open(part.photo_folder / data.images[0])
    )
    plain.classifier = plain.classifier[:-1]
    expected = torch.nn.functional.normalize(plain(pixels[None]))
    fc6 = torch.tensor(data.vectors[:1])
    np.testing.assert_allclose(tail.eval()(fc6), expected, atol=1e-5)

    inputs = []
    tail.fc7.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    for dropped, whole in ((tail.train()(fc6), expected), (inputs[0], fc6)):
        assert (dropped > 0).sum() / (whole > 0).sum() == pytest.approx(0.5, abs=0.08)
    assert not any(weight.requires_grad for weight in tail.parameters())

    torch.save({"features.0.bias": torch.zeros(64)}, file)
    with pytest.raises(InputError, match=r"vgg19.pth cannot be loaded \(VGG-19\)"):
        Vgg(file)
