import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor

from simicl.core import frozen_linear
from simicl.core.errors import InputError
from simicl.core.files import text_digest
from simicl.encoders import feeding
from simicl.encoders.feeding import Steps, on_pictures
from simicl.encoders.siglip import Siglip
from simicl.encoders.store import Batching, Stored
from simicl.pairs import pixel_budget

BATCHING = Batching("number", shard=10, cpu_batch=4, gpu_batch=7)


@pytest.fixture(params=["cpu", "mps"])
def device(request, monkeypatch):
    """Only its name, since these models are NumPy's."""
    monkeypatch.setattr("simicl.core.hardware.best_device", lambda: torch.device(request.param))
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: 16 * 2**30)
    return request.param


def stored(folder, steps):
    return Stored("model", folder, BATCHING, lambda n: text_digest(str(n)), lambda: steps)


@pytest.mark.parametrize("room", [0, 1, 3, 99])
def test_the_result_does_not_depend_on_the_memory(device, tmp_path, room):
    sizes, prepared = [], []

    def prepare(numbers):
        prepared.extend(numbers)
        return [2 * number for number in numbers]

    def compute(doubles):
        if len(doubles) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        sizes.append(len(doubles))
        return {"odd": np.array(doubles) + 1}

    numbers = stored(tmp_path, Steps(prepare, compute))
    if not room:
        with pytest.raises(InputError, match="even one number"):
            numbers.fill(range(25))
        return
    assert numbers.get(range(25), "odd").tolist() == list(range(1, 50, 2))
    assert sorted(prepared) == list(range(25))
    assert room < 99 or max(sizes) == (4 if device == "cpu" else 7)


def test_every_core_feeds_a_gpu_and_one_thread_drives_it(monkeypatch):
    monkeypatch.setattr(feeding, "own_cores", lambda: 6)
    all_at_once, drivers = threading.Barrier(6, timeout=30), set()

    def prepare(numbers):
        all_at_once.wait()
        return list(numbers)

    def compute(numbers):
        drivers.add(threading.get_ident())
        return {"same": np.array(numbers)}

    results = feeding.on_a_gpu(Steps(prepare, compute), feeding.chunks(range(24), 4), "number", 2)
    assert feeding.joined(list(results))["same"].tolist() == list(range(24))
    assert len(drivers) == 1


def test_no_decoded_photo_is_held_while_the_model_computes(table):
    steps = on_pictures(np.asarray, lambda _: {"held": np.array([pixel_budget._pixels_held])})
    assert next(feeding.on_cores(steps, [table.photos()[:4]], "photo"))["held"] == 0


@pytest.mark.parametrize("size", [(640, 480), (31, 500), (3, 3), (1, 1), (224, 224)])
def test_siglip_gets_exactly_its_processors_pixels(tiny_siglip, in_fp32, size):
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))
    plain = AutoImageProcessor.from_pretrained(tiny_siglip)([picture], return_tensors="pt")
    assert torch.equal(Siglip(Path(tiny_siglip)).pixels_of(picture), plain.pixel_values[0])


@pytest.mark.parametrize("packs", [False, True])
def test_a_frozen_layer_is_the_plain_one_in_either_layout(packs):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 5, 8), torch.randn(6, 8), torch.randn(6)
    layer = frozen_linear.FrozenLinear(weight, bias, torch.float32, "gelu", packs)
    plain = torch.nn.functional.gelu(x @ weight.T + bias, approximate="tanh")
    torch.testing.assert_close(layer(x), plain)
