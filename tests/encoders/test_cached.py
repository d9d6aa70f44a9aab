import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from pipeline.encoders import cached
from pipeline.encoders.cached import CachedEncoder
from pipeline.encoders.siglip import Siglip
from pipeline.errors import InputError


@pytest.fixture
def embedded(monkeypatch):
    """Everything that reaches the model."""
    seen = []
    for method in (Siglip.embed_photos, Siglip.embed_captions):

        def record(self, items, original=method):
            seen.extend(items)
            return original(self, items)

        monkeypatch.setattr(Siglip, method.__name__, record)
    return seen


@pytest.fixture
def copy(tiny_siglip, tmp_path):
    return Path(shutil.copytree(tiny_siglip, tmp_path / "copy"))


def test_each_distinct_item_is_embedded_once_wherever_the_model_lies(
    tiny_siglip, copy, table, embedded
):
    CachedEncoder(tiny_siglip).store_captions(["red", "blue", "red"])
    CachedEncoder(str(copy)).store_captions(["blue", "green"])
    assert sorted(embedded) == ["blue", "green", "red"]

    embedded.clear()
    CachedEncoder(tiny_siglip).store_photos(table.only("train").paths_by_digest())
    CachedEncoder(str(copy)).store_photos(table.paths_by_digest())
    assert len(embedded) == 20


def test_other_weights_do_not_share_embeddings(tiny_siglip, copy):
    weights = load_file(copy / "model.safetensors")
    weights["text_model.head.bias"] = weights["text_model.head.bias"] + 1
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    old, new = (CachedEncoder(name) for name in (tiny_siglip, str(copy)))
    before, after = (e.captions.rows(e.store_captions(["red"]), "pooled") for e in (old, new))
    np.testing.assert_allclose(after - before, 1, atol=0.05)


def test_a_stopped_run_goes_on_from_its_last_shard(tiny_siglip, table, embedded, monkeypatch):
    monkeypatch.setattr(cached, "PHOTOS", cached.Batching("photo", shard=6, cpu_batch=2))
    paths = table.paths_by_digest()
    fourteenth = table.photo_folder / "photo13.jpg"
    original = fourteenth.read_bytes()
    fourteenth.write_bytes((table.photo_folder / "photo00.jpg").read_bytes())
    with pytest.raises(InputError, match=r"photo13.jpg changed after it was read"):
        CachedEncoder(tiny_siglip).store_photos(paths)

    fourteenth.write_bytes(original)
    embedded.clear()
    CachedEncoder(tiny_siglip).store_photos(paths)
    assert len(embedded) == 20 - 12


def test_missing_weights_are_an_error_and_not_random_ones(copy):
    weights = load_file(copy / "model.safetensors")
    del weights["text_model.head.weight"]
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 of SigLIP's weights: text_model.head.weight"):
        CachedEncoder(str(copy)).store_captions(["red"])


def test_a_model_that_cannot_be_used_is_named(copy):
    (copy / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for file in copy.glob("*processor_config.json"):
        file.unlink()
    with pytest.raises(InputError, match=r"copy cannot be loaded \(image model\)"):
        CachedEncoder(str(copy)).patches_per_side()
    with pytest.raises(InputError, match="absent' is not a folder"):
        CachedEncoder(str(copy / "absent"))
