import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import adaptive_avg_pool2d

from simicl.core.errors import InputError
from simicl.encoders import cached
from simicl.encoders.features import (
    FeatureSettings,
    ImageFeatures,
    extract_features,
    pool_patches,
)


def plain_pool(patches, grid):
    return adaptive_avg_pool2d(patches.permute(0, 3, 1, 2), grid).flatten(2).transpose(1, 2)


@given(st.integers(1, 14), st.integers(1, 14))
def test_pooling_matches_torch(side, grid):
    patches = np.random.default_rng(side).normal(size=(2, side, side, 3)).astype(np.float16)
    expected = plain_pool(torch.tensor(patches).float(), min(grid, side))
    np.testing.assert_allclose(pool_patches(patches, min(grid, side)), expected, atol=2e-3)


def test_features_match_transformers_photo_by_photo(
    tiny_siglip, plain_siglip, table, tmp_path, in_fp32
):
    # The store then holds the photos in another order than the table.
    cached.CachedEncoder(tiny_siglip).grids.fill(table.only("val").photos())
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=2), tmp_path / "features")
    features, embed = ImageFeatures(tmp_path / "features"), plain_siglip(tiny_siglip)
    for image in table.captions_by_image():
        plain = embed(table.photo_folder / image, "").vision_model_output
        regions = features.regions(features.rows_of([image]))
        np.testing.assert_allclose(regions[:, 0], plain.pooler_output, atol=1e-4)
        grid = plain_pool(plain.last_hidden_state.unflatten(1, (5, 5)), 2)
        np.testing.assert_allclose(regions[:, 1:], grid, atol=3e-3)


def test_another_grid_does_not_load_the_model(tiny_siglip, table, tmp_path, monkeypatch):
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=2), tmp_path / "two")
    monkeypatch.delattr("simicl.encoders.siglip.Siglip")
    extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=5), tmp_path / "five")
    assert ImageFeatures(tmp_path / "five").regions(np.arange(20)).shape == (20, 26, 16)


def test_too_fine_a_grid_is_refused_before_embedding(tiny_siglip, table, tmp_path):
    with pytest.raises(InputError, match=r"features.grid is 6, but .* only 5 patches a side"):
        extract_features(table, FeatureSettings(encoder=tiny_siglip, grid=6), tmp_path)
    assert not (tmp_path / "store").exists()
