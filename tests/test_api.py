import json
import os
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from simicl.api import BabyStepSampler, InputError, score_pairs
from tests.tiny_models import SMALL

DOCS = Path(__file__).parents[1] / "docs/python.md"
DIFFICULTY = [5, 0, 3, 1, 4, 2]


def test_the_sampler_adds_buckets_as_validation_stalls():
    sampler, seen = BabyStepSampler(DIFFICULTY, buckets=3, patience=1), []
    loader = DataLoader(DIFFICULTY, batch_size=9, sampler=sampler)
    for score in (1, 2, 2, 1, 3, 0):
        assert not sampler.finished
        (batch,) = loader
        seen.append((sampler.phase, len(sampler), int(batch.max())))
        sampler.report(score)
    assert seen == [(1, 2, 1)] * 3 + [(2, 4, 3)] + [(3, 6, 5)] * 2
    assert sampler.finished


def test_a_loop_that_keeps_the_first_length_is_refused():
    for buckets, patience in ((3, 1), (2, 1), (2, 9)):
        sampler = BabyStepSampler(range(96), buckets=buckets, patience=patience)
        length = len(sampler)
        with pytest.raises(RuntimeError, match="never trained on"):
            for _ in range(12):
                assert not sampler.finished
                list(islice(sampler, length))
                sampler.report(0)


def test_a_look_at_a_batch_or_a_dropped_last_one_is_no_unfinished_pass():
    sampler = BabyStepSampler(range(20), patience=1)
    loader = DataLoader(range(20), batch_size=3, sampler=sampler, drop_last=True)
    while not sampler.finished:
        next(iter(loader))
        assert len(list(loader)) == len(sampler) // 3
        sampler.report(0)


@given(st.lists(st.integers(0, 3), max_size=12), st.integers(0, 12))
def test_a_restored_sampler_goes_on_as_an_unbroken_one(scores, stop):
    def run(sampler, scores):
        return [(list(sampler), sampler.report(score), sampler.finished) for score in scores]

    whole, first, second = (BabyStepSampler(np.arange(30), seed=seed) for seed in (1, 1, 2))
    before = run(first, scores[:stop])
    second.load_state_dict(json.loads(json.dumps(first.state_dict(), allow_nan=False)))
    assert before + run(second, scores[stop:]) == run(whole, scores)
    assert list(whole) != list(whole)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: BabyStepSampler([1, np.nan, 2]), "finite"),
        (lambda: BabyStepSampler([1, 2]), "buckets must be"),
        (lambda: BabyStepSampler(DIFFICULTY).report(np.nan), "score is nan"),
        (
            lambda: BabyStepSampler(DIFFICULTY).load_state_dict(
                BabyStepSampler(range(6)).state_dict()
            ),
            "other diff",
        ),
        (lambda: score_pairs(["a.jpg"], ["A", "B"]), "1 images and 2 captions"),
        (lambda: score_pairs("a.jpg", "A dog"), "must be lists"),
        (lambda: score_pairs(["a.jpg"], [None]), "Pair 0 needs"),
        (lambda: score_pairs(["absent.jpg"], ["A"]), r"absent.jpg \(pair 0\)"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises((ValueError, InputError), match=message):
        misuse()


def test_the_documented_example_trains_a_tiny_blip(table, tiny_siglip, tmp_path, monkeypatch):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "square", "photo", "it", "is"]
    tokenizer = transformers.BertTokenizer({word: number for number, word in enumerate(words)})
    images = transformers.BlipImageProcessor(size={"height": 16, "width": 16})
    transformers.BlipProcessor(images, tokenizer).save_pretrained(tmp_path / "blip")
    text = {"vocab_size": 10, "encoder_hidden_size": 16, "bos_token_id": 2, "sep_token_id": 3}
    config = transformers.BlipConfig(
        text_config=SMALL | text, vision_config=SMALL | {"image_size": 16, "patch_size": 8}
    )
    torch.manual_seed(0)
    transformers.BlipForConditionalGeneration(config).save_pretrained(tmp_path / "blip")

    monkeypatch.chdir(tmp_path)
    Path("photos").symlink_to(table.photo_folder)
    table.pairs.to_parquet("pairs.parquet")
    example = re.search(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    example = example.replace("Salesforce/blip-image-captioning-base", "blip")
    example = example.replace("google/siglip-base-patch16-224", tiny_siglip)
    exec(example, names := {})

    assert names["scores"]["caption"].tolist() == table.only("train").pairs["caption"].tolist()
    saved = torch.load("checkpoint.pt")
    assert saved["sampler"] == names["sampler"].state_dict()
    assert -saved["sampler"]["pacing"]["best"] < np.log(10) - 0.02


GUEST = """
import csv, ctypes, logging, os, random, signal, sys, warnings
import torch, transformers
from PIL import Image, ImageFile, PngImagePlugin

def state():
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "threads": torch.get_num_threads(),
        "tf32": [torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32],
        "torch": [torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()],
        "random": [torch.get_rng_state().tolist(), random.getstate()],
        "pillow": [Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES],
        "png": PngImagePlugin.MAX_TEXT_CHUNK,
        "csv": csv.field_size_limit(),
        "logs": [transformers.logging.get_verbosity(), list(logging.root.handlers)],
        "bars": transformers.logging.is_progress_bar_enabled(),
        "signals": [signal.getsignal(own) for own in (signal.SIGINT, signal.SIGTERM)],
    }

def assert_unchanged():
    assert not (changed := [key for key, value in state().items() if value != before[key]]), changed

def spy(library, name, find=ctypes.CDLL.__getattr__):
    assert name != "mallopt"
    return find(library, name)

ctypes.CDLL.__getattr__ = spy
torch.set_num_threads(2)
before = state()
from simicl import api
assert "trl" not in sys.modules
assert_unchanged()
model, *photos = sys.argv[1:]
for call in (api.score_pairs, api.clean_pairs):
    assert len(call(photos, [f"A square {n}" for n in range(len(photos))], model=model)) == 6
    assert_unchanged()
"""


def test_importing_and_calling_change_nothing_global(flickr, tiny_siglip):
    photos = sorted((flickr / "images").iterdir())[:6]
    command = [sys.executable, "-c", GUEST, tiny_siglip, *photos]
    # Not all of our environment, to which libraries have added.
    environment = {name: os.environ.get(name, "") for name in ("PATH", "HOME", "SIMICL_CACHE")}
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert run.returncode == 0, run.stderr
