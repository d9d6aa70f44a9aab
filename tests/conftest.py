import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

pytest_plugins = ["tests.tiny_models"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
COLOURS = ["red", "green", "blue", "yellow"]


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
            pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DATA.is_dir():
        unavailable(f"needs the real data in {SHARED_DATA}")
    return SHARED_DATA


@pytest.fixture(scope="session")
def java():
    if not shutil.which("java"):
        unavailable("needs Java")


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMICL_CACHE", str(tmp_path / "store"))


@pytest.fixture(scope="session")
def make_flickr():
    """Writes a data set in Flickr8k's layout: 12 + 4 + 4 noisy squares of a named colour."""

    def make(root):
        (root / "images").mkdir(parents=True)
        rng = np.random.default_rng(0)
        names = [f"photo{number:02}.jpg" for number in range(20)]
        lines = []
        for number, name in enumerate(names):
            colour = COLOURS[number % 4]
            pixels = (
                np.array(Image.new("RGB", (40, 30), colour)) * 0.8 + rng.random((30, 40, 3)) * 50
            )
            Image.fromarray(pixels.astype(np.uint8)).save(root / "images" / name)
            captions = [
                f"A {colour} square .",
                f"It is {colour} , plain {colour}",
                f"Photo {number}",
            ]
            lines += [f"{name}#{index}\t{caption}\n" for index, caption in enumerate(captions)]
        (root / "Flickr8k.token.txt").write_text("".join(lines))
        for split, part in (("train", names[:12]), ("dev", names[12:16]), ("test", names[16:])):
            (root / f"Flickr_8k.{split}Images.txt").write_text("\n".join(part) + "\n")
        return root

    return make


@pytest.fixture
def flickr(make_flickr, tmp_path):
    return make_flickr(tmp_path / "flickr")


@pytest.fixture
def read_flickr(flickr, tmp_path):
    from simicl.formats.flickr import Flickr8k

    return lambda root=flickr: Flickr8k(layout="flickr8k", root=str(root)).read("mine", tmp_path)


@pytest.fixture
def table(read_flickr):
    from simicl.pairs.source import prepare_pairs

    return prepare_pairs(read_flickr())


@pytest.fixture(scope="session")
def plain_siglip():
    """Embeds one pair through transformers, as its documentation shows."""
    import torch
    from transformers import AutoModel, AutoProcessor

    def load(name):
        model, processor = AutoModel.from_pretrained(name), AutoProcessor.from_pretrained(name)

        @torch.no_grad()
        def embed(path, caption):
            inputs = processor(
                images=Image.open(path), text=[caption], padding="max_length", return_tensors="pt"
            )
            return model(input_ids=inputs.input_ids, pixel_values=inputs.pixel_values)

        return embed

    return load


@pytest.fixture
def in_fp32(monkeypatch):
    """For exact comparisons, whatever the hardware."""
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: False)
