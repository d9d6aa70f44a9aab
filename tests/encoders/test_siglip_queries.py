import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from simicl.core.errors import InputError
from simicl.encoders.cached import CachedEncoder
from simicl.encoders.siglip_queries import SiglipQueries


def opened(folder):
    config = json.loads(Path(folder, "config.json").read_bytes())
    return SiglipQueries(Path(folder), config["text_config"])


def test_the_vectors_and_the_cuts_are_those_of_transformers(tiny_siglip, in_fp32):
    rng, letters = np.random.default_rng(0), list("red SQUARE 12,.!'-/\t\né犬")
    texts = ["red" + "".join(rng.choice(letters, size)) for size in range(0, 120, 3)]
    texts += ["r" * size for size in (61, 62, 63, 64)]
    quick, plain = opened(tiny_siglip), CachedEncoder(tiny_siglip)
    np.testing.assert_allclose(quick.embed(texts), plain.captions.get(texts, "pooled"), atol=1e-4)
    assert list(map(quick.is_cut, texts)) == plain.is_cut(texts).tolist()


def test_damaged_weights_are_named(tiny_siglip, tmp_path):
    file = shutil.copytree(tiny_siglip, tmp_path / "model") / "model.safetensors"
    save_file({name: own for name, own in load_file(file).items() if "head" not in name}, file)
    with pytest.raises(InputError, match=r"lacks .* text_model\.head"):
        opened(file.parent).embed(["red"])
    file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(InputError, match="model cannot be loaded"):
        opened(file.parent)
