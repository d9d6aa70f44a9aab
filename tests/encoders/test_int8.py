from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from torch.nn import functional

from simicl.encoders import int8
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.photos import open_photo
from simicl.pairs.source import prepare_photos
from simicl.scoring.similarity import DEFAULT_ENCODER, pair_cosines

has_vnni = any(map(torch.cpu.get_capabilities().get, ["avx512_vnni", "avx_vnni"]))
pytestmark = pytest.mark.usefixtures("in_fp32")
needs_vnni = pytest.mark.skipif(
    not has_vnni or torch.cuda.is_available(), reason="int8 is for a CPU with VNNI"
)


@needs_vnni
@settings(max_examples=10)
@given(st.integers(0, 99), st.booleans())
def test_a_layer_is_close_to_the_plain_one_in_spite_of_huge_channels(seed, after_gelu):
    torch.manual_seed(seed)
    x, weight, bias = torch.randn(3, 20, 64), torch.randn(32, 64), torch.randn(32)
    x[..., :2] *= 50
    weight[:, :2] /= 50
    x = functional.gelu(x, approximate="tanh") if after_gelu else x + 2
    ends, plain = torch.stack(x.flatten(0, 1).aminmax(dim=0)), functional.linear(x, weight, bias)
    layer = (
        int8.AfterGeluLinear(weight, bias, ends)
        if after_gelu
        else int8.BoundedLinear(weight, bias, "none", ends)
    )
    quantised = layer(x.clone())
    assert (quantised - plain).std() < 0.02 * (plain - plain.mean((0, 1))).std()
    torch.testing.assert_close(layer(x[:1].clone()), quantised[:1])


@needs_vnni
def test_an_input_beyond_the_measured_range_is_clipped_and_does_not_wrap_around():
    layer = int8.BoundedLinear(
        torch.eye(4), torch.zeros(4), "none", torch.tensor([[-1.0] * 4, [1.0] * 4])
    )
    np.testing.assert_allclose(layer(torch.tensor([[9, -9, 0.5, 0]])), [[1, -1, 0.5, 0]], atol=0.02)


@needs_vnni
def test_a_quantised_model_is_close_and_is_stored_apart(tiny_siglip, table, tmp_path, monkeypatch):
    exact, photos, captions = CachedEncoder(tiny_siglip), table.photos(), table.captions()
    assert "default encoder" in exact.obstacle_to_quantising()
    monkeypatch.setattr(int8, "RANGES_FILE", tmp_path / "ranges.safetensors")
    int8.write_ranges(
        Path(tiny_siglip), [open_photo(photo.path) for photo in photos[:20]], captions[:20]
    )

    quantised = pair_cosines(exact.quantised(), photos, captions)
    assert len(exact.photos.missing(photos)) == 20
    assert 0 < np.abs(quantised - pair_cosines(exact, photos, captions)).max() < 0.03


def quantisation_errors(photos, captions):
    exact = CachedEncoder(DEFAULT_ENCODER)
    return pair_cosines(exact.quantised(), photos, captions) - pair_cosines(exact, photos, captions)


@needs_vnni
@pytest.mark.slow
def test_the_shipped_ranges_fit_photos_that_they_were_not_measured_on(shared):
    flickr = shared / "flickr8k"
    pairs = pd.read_csv(flickr / "captions.txt").drop_duplicates("image")[:24]
    photos = prepare_photos(flickr / "images", pairs["image"].tolist()).photos()
    errors = quantisation_errors(photos, pairs["caption"].tolist())
    assert 0 < np.sqrt(np.mean(errors**2)) < 0.004  # it is about 0.002


@needs_vnni
@pytest.mark.slow
def test_pictures_of_one_flat_colour_are_further_off_but_not_lost(table):
    errors = quantisation_errors(table.photos()[:12], table.captions()[:12])
    assert np.sqrt(np.mean(errors**2)) < 0.012  # it is about 0.007


@pytest.mark.parametrize("has_bf16", [False, True])
def test_it_is_not_used_where_bf16_is_as_fast(monkeypatch, has_bf16):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_vnni": True})
    monkeypatch.setattr(int8, "best_device", lambda: torch.device("cpu"))
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda _: has_bf16)
    with safe_open(int8.RANGES_FILE, "pt") as ranges:
        cause = int8.obstacle(ranges.metadata()["checkpoint"])
    assert "bf16" in cause if has_bf16 else cause is None
