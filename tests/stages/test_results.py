"""A stage's result changes only with its version. `make results` stores today's results.

It is a small study with the real encoder, in fp32 and without dropout, so any CPU gives the same.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simicl.stages.records import VERSIONS

pytestmark = pytest.mark.slow
STORED = Path(__file__).with_name("results.json")
METHODS = ["vanilla", "random", "simi", "anti", "filter", "repair", "conditioned", "clean-simi"]
METHODS += ["weighted"]
METHODS += ["addup", "simi-vse", "bootstrap"]
TRAINED = ["vanilla", "simi", "repair", "conditioned"]
STUDY = {
    "methods": METHODS,
    "seeds": [0],
    "datasets.scenes.wrong_share": 0.0,
    "noise.rate": 0.4,
    "vocabulary.min_count": 2,
    "curriculum.pacing": "fixed-step",
    "curriculum.steps": 10,
    "model.dropout": 0.0,
    "train.max_steps": 20,
    "train.min_validations": 4,
    "train.warmup_steps": 5,
    "retrieval.model.text_dropout": 0.0,
    "retrieval.model.image_dropout": 0.0,
    "retrieval.model.joint_width": 32,
    "retrieval.train.epochs": 1,
    "retrieval.train.min_steps_per_epoch": 4,
    "retrieval.evaluate.samples": [2],
}
# A stage's result may also change because that of one of these did.
INPUTS = {
    "prepare": [],
    "noise": ["prepare"],
    "features": ["prepare"],
    "findings": ["prepare", "noise"],
    "train_retrieval": ["noise", "features"],
    "evaluate_retrieval": ["train_retrieval"],
    "score": ["prepare", "noise"],
    "taught score": ["train", "train_retrieval"],
    "curriculum": ["score", "findings"],
    "train": ["curriculum", "features"],
    "evaluate": ["train", "features"],
    "report": ["curriculum", "evaluate"],
}


def columns(file, *names):
    table = pd.read_parquet(Path("data", file))
    return {f"{file} {name}": table[name].tolist() for name in names}


def numbers(file):
    values = pd.json_normalize(json.loads(Path(file).read_text())).iloc[0]
    return {f"{file} {name}": [value] for name, value in values.items()}


def each(methods, file, *names):
    return {k: v for method in methods for k, v in columns(file.format(method), *names).items()}


def run_study(stages, tiny_vlm, models):
    stages.fingerprint(STUDY | models)
    stages.run("prepare", "noise", "features", "test_sets", "findings", "budget")
    stages.run("train_retrieval", "evaluate_retrieval")
    for method in METHODS:
        stages.run(
            f"score {method}", f"curriculum {method}", *[f"train {method}"] * (method in TRAINED)
        )
    stages.fingerprint({"methods": TRAINED})
    stages.run("evaluate", "report")
    results = {
        "prepare": columns("prepared/pairs.parquet", "image", "caption", "split", "duplicate_of"),
        "noise": columns("training/pairs.parquet", "caption"),
        "features": {"grid": np.load("data/features/grid.npy")[:, 5, 0].tolist()},
        "findings": columns("findings/training.parquet", "code", "action", "doubt"),
        "train_retrieval": columns("retrieval/trained/model-curve.parquet", "loss"),
        "evaluate_retrieval": numbers("metrics/retrieval.json"),
        "score": each(["random", "simi", "addup"], "scores/{}.parquet", "difficulty"),
        "taught score": each(["simi-vse", "bootstrap"], "scores/{}.parquet", "difficulty"),
        "curriculum": each(METHODS[:-3], "plans/{}/plan.parquet", "bucket")
        | columns("plans/repair/plan.parquet", "image", "weight")
        | columns("plans/weighted/plan.parquet", "weight")
        | columns("plans/conditioned/plan.parquet", "level"),
        "train": each(TRAINED, "curves/{}/seed0.parquet", "step", "active_pairs", "loss"),
        "evaluate": each(TRAINED, "evaluations/{}/seed0/captions.parquet", "caption", "CIDEr"),
        "report": numbers("metrics/verdict.json") | numbers("metrics/noise.json"),
    }
    results["features"]["pooled"] = np.load("data/features/pooled.npy")[:, 0].tolist()

    model = {"architecture": "pretrained", "pretrained": tiny_vlm, "max_tokens": 8}
    brief = {"train.stop": "patience", "train.max_steps": 3, "train.batch_pairs": 8}
    stages.fingerprint({"model": model, "methods": ["vanilla"], "train.min_validations": 1} | brief)
    stages.run("features", "budget", "train vanilla", "evaluate")
    results["train"]["fine-tuning"] = pd.read_parquet("data/curves/vanilla/seed0.parquet")[
        "loss"
    ].tolist()
    results["evaluate"] |= columns("untuned/captions.parquet", "caption")
    return results


def plain(values):
    return [None if v != v else float(f"{v:.5g}") if isinstance(v, float) else v for v in values]


def is_close(values, stored):
    near = [pytest.approx(v, rel=5e-3, abs=5e-3) if isinstance(v, float) else v for v in stored]
    return values == near


def test_a_result_changes_only_with_its_version(
    stages, monkeypatch, tiny_vlm, tiny_detr, tiny_gpt2
):
    monkeypatch.setattr("simicl.core.hardware.has_native_bf16", lambda device: False)
    monkeypatch.setattr("simicl.core.hardware.torch.cuda.is_available", lambda: False)
    addup = {"detector": tiny_detr, "language_model": tiny_gpt2, "detector_size": 32}
    found = run_study(stages, tiny_vlm, {"score.addup": addup})
    noise = json.loads(Path("metrics/noise.json").read_text())["repair"]
    assert noise["swapped_left_out"] > noise["others_left_out"] + 40

    today = {f"{s}: {key}": plain(own) for s in found for key, own in found[s].items()}
    today |= {f"version of {stage}": [VERSIONS[stage.split()[-1]]] for stage in INPUTS}
    stored = json.loads(STORED.read_text())
    differing = [key for key in today if key in stored and not is_close(today[key], stored[key])]
    changed = {key.partition(":")[0] for key in differing}
    unexplained = [
        key
        for key in differing
        if (stage := key.partition(":")[0]) in INPUTS
        and not changed & {f"version of {stage}", *INPUTS[stage]}
    ]
    assert not unexplained, (
        "Raise the stage's version in stages/records.py, then run `make results`."
    )
    if os.environ.get("SIMICL_REFRESH_RESULTS"):
        lines = (f"{json.dumps(key)}: {json.dumps(values)}" for key, values in today.items())
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    else:
        assert not differing and today.keys() == stored.keys(), "Run `make results`."
