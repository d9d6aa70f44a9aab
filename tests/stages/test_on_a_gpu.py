"""A short study of each kind on a GPU, in its own precision."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simicl.core.hardware import best_device
from simicl.training.checkpoint import Checkpoint

pytestmark = [pytest.mark.gpu, pytest.mark.slow]
SHORT = {
    "dataset": "flickr8k",
    "methods": ["vanilla", "bootstrap", "addup", "simi-vse"],
    "seeds": [0],
    "vocabulary": {"min_count": 2, "max_words": 5},
    "train.stop": "patience",
    "train.max_steps": 2,
    "train.batch_pairs": 6,
    "evaluate.beam": 2,
    "compute.checkpoint_seconds": 0,
    "retrieval.model.max_words": 4,
    "retrieval.model.joint_width": 16,
    "retrieval.train.epochs": 2,
    "retrieval.train.min_steps_per_epoch": 1,
    "retrieval.evaluate.samples": [2],
    "retrieval.evaluate.temperatures": [0.1],
}


@pytest.fixture
def study(stages, flickr, tiny_siglip):
    def prepare(changes):
        own = {"datasets.flickr8k.root": str(flickr), "features.encoder": tiny_siglip}
        stages.fingerprint(SHORT | own | {"score.simi.encoder": tiny_siglip} | changes)
        stages.run("prepare", "noise", "features", "test_sets", "findings")
        return stages

    best_device.cache_clear()
    yield prepare
    assert best_device().type != "cpu"


def assert_finite(file, column, rows):
    values = pd.read_parquet(Path("data", file))[column]
    assert len(values) == rows and np.isfinite(values).all() and values.nunique() > rows // 2


def train_with_a_stop(stages, monkeypatch, capsys):
    save = Checkpoint.save

    def save_and_stop(checkpoint, snapshot):
        save(checkpoint, snapshot)
        raise KeyboardInterrupt

    stages.run("score vanilla", "curriculum vanilla", "budget")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_stop)
        stages.run("train vanilla")
    stages.run("train vanilla", "score bootstrap")
    stages.fingerprint({"methods": ["vanilla"]})
    stages.run("evaluate")
    stages.fingerprint({"methods": SHORT["methods"]})
    assert "Going on from the checkpoint at step 1" in capsys.readouterr().err
    assert_finite("scores/bootstrap.parquet", "score", 36)
    assert len(pd.read_parquet("data/evaluations/vanilla/seed0/captions.parquet")) == 4


def test_a_captioner_from_nothing(study, tiny_detr, tiny_gpt2, monkeypatch, capsys):
    addup = {"detector": tiny_detr, "language_model": tiny_gpt2, "detector_size": 32}
    changes = {f"score.addup.{key}": value for key, value in addup.items()}
    stages = study(
        changes | {"train.self_critical_steps": 1, "model.width": 16, "evaluate.consensus": 2}
    )
    train_with_a_stop(stages, monkeypatch, capsys)
    assert_finite("curves/vanilla/seed0.parquet", "loss", 2)
    stages.run("score addup")
    assert_finite("scores/addup.parquet", "score", 36)


def test_a_pretrained_captioner(study, tiny_vlm, monkeypatch, capsys):
    stages = study(
        {"model": {"architecture": "pretrained", "pretrained": tiny_vlm, "max_tokens": 3}}
    )
    train_with_a_stop(stages, monkeypatch, capsys)
    assert_finite("curves/vanilla/seed0.parquet", "loss", 1)
    assert len(pd.read_parquet("data/untuned/captions.parquet")) == 4


@pytest.mark.parametrize("architecture", ["vse++", "adapter"])
def test_retrieval(study, architecture):
    stages = study({"retrieval.model.architecture": architecture})
    stages.run("train_retrieval", "evaluate_retrieval", "score simi-vse")
    assert_finite("scores/simi-vse.parquet", "score", 36)
    queries = pd.read_parquet("data/retrieval/evaluation/queries.parquet")
    assert len(queries) and (queries["entropy"] > 0).all()
