import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from simicl.core.errors import InputError
from simicl.core.files import text_digest
from simicl.encoders import cached
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.siglip import Siglip
from simicl.pairs.source import prepare_photos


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
    CachedEncoder(tiny_siglip).captions.fill(["red", "blue", "red"])
    CachedEncoder(str(copy)).captions.fill(["blue", "green"])
    assert sorted(embedded) == ["blue", "green", "red"]

    embedded.clear()
    CachedEncoder(tiny_siglip).photos.fill(table.only("train").photos())
    CachedEncoder(str(copy)).photos.fill(table.photos())
    assert len(embedded) == 20


def test_other_weights_do_not_share_embeddings(tiny_siglip, copy):
    weights = load_file(copy / "model.safetensors")
    weights["text_model.head.bias"] = weights["text_model.head.bias"] + 1
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    old, new = (CachedEncoder(name) for name in (tiny_siglip, str(copy)))
    before, after = (e.captions.get(["red"], "pooled") for e in (old, new))
    np.testing.assert_allclose(after - before, 1, atol=0.05)


def test_a_stopped_run_goes_on_from_its_last_shard(tiny_siglip, table, embedded, monkeypatch):
    monkeypatch.setattr(
        cached, "PHOTOS", cached.Batching("photo", shard=6, cpu_batch=2, gpu_batch=2)
    )
    paths = table.photos()
    fourteenth = table.photo_folder / "photo13.jpg"
    original = fourteenth.read_bytes()
    fourteenth.write_bytes((table.photo_folder / "photo00.jpg").read_bytes())
    with pytest.raises(InputError, match=r"photo13.jpg changed after it was read"):
        CachedEncoder(tiny_siglip).photos.fill(paths)

    fourteenth.write_bytes(original)
    embedded.clear()
    CachedEncoder(tiny_siglip).photos.fill(paths)
    assert len(embedded) == 20 - 12


def test_missing_weights_are_an_error_and_not_random_ones(copy):
    weights = load_file(copy / "model.safetensors")
    del weights["text_model.head.weight"]
    save_file(weights, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 of SigLIP's weights: .*head.weight"):
        CachedEncoder(str(copy)).captions.fill(["red"])


def test_a_model_that_cannot_be_used_is_named(copy):
    (copy / "config.json").write_text(json.dumps({"model_type": "bert"}))
    for file in copy.glob("*processor_config.json"):
        file.unlink()
    with pytest.raises(InputError, match=r"copy cannot be loaded \(image model\)"):
        CachedEncoder(str(copy)).patches_per_side()
    with pytest.raises(InputError, match="absent' is not a folder"):
        CachedEncoder(str(copy / "absent"))


@pytest.mark.parametrize(("kind", "array"), [("photos", "pooled"), ("grids", "patches")])
def test_damage_in_the_store_costs_only_time(tiny_siglip, table, embedded, kind, array):
    def stored():
        return getattr(CachedEncoder(tiny_siglip), kind)

    whole = stored().get(photos := table.photos(), array)
    (shard,) = stored().shards.folder.iterdir()
    content = bytearray(shard.read_bytes())
    content[content.index(whole[9].tobytes()) + 1] ^= 1
    shard.write_bytes(content)
    embedded.clear()
    np.testing.assert_array_equal(stored().get(photos, array), whole)
    stored().get(photos, array)
    assert len(embedded) == 20


def test_siglip_2_gets_lower_case_and_keeps_its_photos(copy, table, embedded):
    CachedEncoder(str(copy)).captions.fill(["A Red Square"])
    assert embedded == ["A Red Square"]  # SigLIP's own tokenizer lowers it

    config = json.loads((copy / "tokenizer_config.json").read_text())
    (copy / "tokenizer_config.json").write_text(
        json.dumps(config | {"tokenizer_class": "GemmaTokenizer"})
    )
    encoder = CachedEncoder(str(copy))
    shards = encoder.captions.shards
    stale, right = np.full((1, 16), 1.0), np.full((1, 16), 2.0)
    shards.add([text_digest("A Red Square")], {"pooled": stale})
    shards.add([text_digest("a red square")], {"pooled": right})
    assert (encoder.captions.get(["A Red Square"], "pooled") == right).all()


@pytest.mark.slow
def test_real_siglip_2_reads_title_case(shared, in_fp32):
    lines = (shared / "flickr8k/Flickr8k.token.txt").read_text().splitlines()[:20:5]
    names, captions = zip(*(line.split("#0\t") for line in lines), strict=True)
    photos = prepare_photos(shared / "flickr8k/images", names).photos()
    encoder = CachedEncoder("google/siglip2-base-patch16-224")
    texts = encoder.captions.get([caption.title() for caption in captions], "pooled")
    pictures = encoder.photos.get(photos, "pooled")
    pictures /= np.linalg.norm(pictures, axis=1, keepdims=True)
    assert (texts @ pictures.T).argmax(1).tolist() == [0, 1, 2, 3]


def test_an_encoder_that_hides_patches_at_random_is_refused(copy):
    (copy / "config.json").write_text(json.dumps({"model_type": "vit_mae"}))
    with pytest.raises(InputError, match="hides and shuffles patches"):
        CachedEncoder(str(copy))


def test_scoring_keeps_no_grid_but_uses_those_of_a_study(tiny_siglip, table, embedded):
    train, val = (table.only(split).photos() for split in ("train", "val"))
    (encoder := CachedEncoder(tiny_siglip)).grids.fill(train)
    encoder.photos.fill([*train, *val])
    assert len(embedded) == 12 + 4
    (small,) = encoder.photos.shards.folder.iterdir()
    assert set(load_file(small)) == {"keys", "pooled"}
    assert len(encoder.grids.missing([*train, *val])) == 4


def test_a_caption_that_many_pairs_share_comes_in_bounded_blocks(tiny_siglip):
    stored, captions = CachedEncoder(tiny_siglip).captions, ["red", "blue"] * 5000
    positions, rows = zip(*stored.blocks(captions, "pooled"), strict=True)
    assert list(map(len, rows)) == [4096, 4096, 1808]
    both = stored.get(captions[:2], "pooled")
    np.testing.assert_array_equal(np.concatenate(rows), both[np.concatenate(positions) % 2])
