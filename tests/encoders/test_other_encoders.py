import json

import numpy as np
import open_clip
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

from simicl.core.errors import InputError
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.features import FeatureSettings, ImageFeatures, extract_features

pytestmark = pytest.mark.usefixtures("in_fp32")
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
SIZES |= {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}


@pytest.fixture
def first_photo(table, tmp_path):
    """Its file, and its pooled vector and grid as the pipeline writes them."""

    def extract(encoder, grid):
        part = table.only("val")
        extract_features(part, FeatureSettings(encoder=encoder, grid=grid), tmp_path / "features")
        (regions,) = ImageFeatures(tmp_path / "features").regions(np.array([0]))
        return Image.open(part.photo_folder / part.pairs["image"][0]), regions[0], regions[1:]

    return extract


def saved(model, folder):
    model.eval().save_pretrained(folder)
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    processor.save_pretrained(folder)
    return lambda photo: model.base_model(**processor(photo, return_tensors="pt"))


@torch.no_grad()
def test_class_and_register_tokens_stay_out_of_the_grid(first_photo, tmp_path):
    config = transformers.Dinov2WithRegistersConfig(**SIZES, num_register_tokens=4)
    plain = saved(transformers.Dinov2WithRegistersModel(config), tmp_path / "dino")
    photo, pooled, grid = first_photo(str(tmp_path / "dino"), 4)
    np.testing.assert_allclose(pooled, plain(photo).pooler_output[0], atol=1e-4)
    np.testing.assert_allclose(grid, plain(photo).last_hidden_state[0, 5:], atol=3e-3)
    with pytest.raises(InputError, match="only 4 patches a side"):
        first_photo(str(tmp_path / "dino"), 5)
    with pytest.raises(InputError, match="dino cannot score captions"):
        CachedEncoder(str(tmp_path / "dino")).captions.fill(["red"])


@torch.no_grad()
def test_a_classifiers_missing_pooler_is_not_made_up(first_photo, tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**SIZES))
    plain = saved(model, tmp_path / "vit")
    photo, pooled, _ = first_photo(str(tmp_path / "vit"), 2)
    np.testing.assert_allclose(pooled, plain(photo).last_hidden_state[0, 1:].mean(0), atol=1e-4)


@torch.no_grad()
def test_a_timm_convolutional_network(first_photo, tmp_path):
    model = timm.create_model("test_resnet").eval()
    (tmp_path / "timm").mkdir()
    save_file(model.state_dict(), tmp_path / "timm/model.safetensors")
    config = {"architecture": "test_resnet", "num_classes": 1000}
    config["pretrained_cfg"] = model.pretrained_cfg
    (tmp_path / "timm/config.json").write_text(json.dumps(config))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    photo, pooled, grid = first_photo(str(tmp_path / "timm"), 5)
    maps = model.forward_features(transform(photo)[None])[0]
    np.testing.assert_allclose(pooled, maps.mean((1, 2)), atol=1e-4)
    np.testing.assert_allclose(grid, maps.flatten(1).T, atol=3e-3)


@torch.no_grad()
def test_open_clips_narrow_pooled_vector_is_padded(first_photo, tiny_open_clip):
    photo, pooled, grid = first_photo(f"open_clip:{tiny_open_clip}", 4)
    model, preprocess = open_clip.create_model_from_pretrained(f"local-dir:{tiny_open_clip}")
    model.visual.output_tokens = True
    vector, tokens = model.visual.eval()(preprocess(photo)[None])
    np.testing.assert_allclose(pooled, [*vector[0], *[0] * 8], atol=1e-4)
    np.testing.assert_allclose(grid, tokens[0], atol=3e-3)
