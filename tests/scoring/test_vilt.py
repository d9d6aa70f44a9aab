import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import ViltForImageAndTextRetrieval, ViltProcessor

from simicl.core.errors import InputError


@torch.no_grad()
def plain_outputs(folder, pairs):
    """Each pair's logit and [class] vector, as transformers' documentation computes them."""
    model = ViltForImageAndTextRetrieval.from_pretrained(folder)
    processor = ViltProcessor.from_pretrained(folder)
    encodings = [processor(*p, truncation=True, max_length=40, return_tensors="pt") for p in pairs]
    logits = torch.cat([model(**encoding).logits[0] for encoding in encodings])
    return logits, torch.cat([model.vilt(**encoding).pooler_output for encoding in encodings])


@pytest.fixture
def with_head(tiny_vilt, tmp_path):
    """As dandelin/vilt-b32-mlm-itm: pickled weights, a further head, and no processor files."""

    def save(head):
        weights = load_file(tiny_vilt / "model.safetensors")
        body = {key: weight for key, weight in weights.items() if key.startswith("vilt.")}
        (folder := tmp_path / "itm").mkdir()
        shutil.copy(tiny_vilt / "config.json", folder)
        torch.save(body | head | {"mlm_score.bias": torch.zeros(11)}, folder / "pytorch_model.bin")
        return {"model": str(folder), "processor": str(tiny_vilt)}

    return save


@pytest.mark.parametrize("scorer", ["simi-vilt-cc", "simi-vilt-fl"])
def test_the_retrieval_head_matches_transformers(score, scorer, tiny_vilt, photos_and_captions):
    scores = score(scorer, {"model": str(tiny_vilt)})
    logits, _ = plain_outputs(tiny_vilt, photos_and_captions)
    assert logits.std() > 0.05
    np.testing.assert_allclose(scores["difficulty"], -logits, atol=1e-4)
    np.testing.assert_allclose(scores["score"], logits.sigmoid(), atol=1e-4)


@pytest.mark.parametrize("bias", [0.0, 60.0])
def test_the_pretraining_head_is_read_and_its_order_survives_saturation(
    score, with_head, tiny_vilt, photos_and_captions, bias
):
    weight = torch.randn(2, 16, generator=torch.Generator().manual_seed(0))
    head = {"itm_score.fc.weight": weight, "itm_score.fc.bias": torch.tensor([0, bias])}
    scores = score("simi-vilt", with_head(head))
    logits = plain_outputs(tiny_vilt, photos_and_captions)[1] @ weight.T + torch.tensor([0, bias])
    np.testing.assert_allclose(scores["score"], logits.softmax(1)[:, 1], atol=1e-4)
    np.testing.assert_allclose(scores["difficulty"], logits[:, 0] - logits[:, 1], atol=1e-3)


@pytest.mark.parametrize("head", [{}, {"itm_score.fc.bias": torch.zeros(2)}])
def test_a_head_that_did_not_load_is_an_error(score, with_head, head):
    with pytest.raises(InputError, match="itm has no whole matching head"):
        score("simi-vilt", with_head(head))


def test_a_sliver_of_a_photo_is_scored(score, tiny_vilt, sliver):
    assert np.isfinite(score("simi-vilt", {"model": str(tiny_vilt)}, sliver)["score"]).all()
