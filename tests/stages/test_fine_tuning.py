"""A tiny pretrained captioner through the real dvc.yaml."""

import json
import re
import shutil

import pytest
import torch
from safetensors.torch import load_file

pytestmark = pytest.mark.slow
ADAPTER = "data/models/conditioned/seed0/adapter_model.safetensors"
TRAIN = ["python", "-m", "simicl.stages.train", "conditioned"]


@pytest.fixture(scope="module")
def study(new_study, tiny_vlm):
    study = new_study()
    study.environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    study.change(
        methods=["vanilla", "bootstrap", "conditioned"],
        model={"architecture": "pretrained", "pretrained": tiny_vlm, "max_tokens": 24},
        train={
            "batch_pairs": 36,
            "max_steps": 12,
            "learning_rate": 0.01,
            "min_validations": 4,
            "min_steps_per_validation": 30,
        },
        curriculum={"pacing": "fixed-step", "steps": 6},
        retrieval={"enabled": False},
        compute={"checkpoint_seconds": 0},
    )
    study.first_output = study.run("dvc", "repro")
    study.adapter = (study.folder / ADAPTER).read_bytes()
    return study


def forget_runs(study):
    shutil.rmtree(study.folder.parent / "store/embeddings-v1/runs")


def test_every_method_trains_and_the_untuned_model_is_the_baseline(study):
    curve = study.table("data/curves/bootstrap/seed0.parquet")
    assert curve["active_pairs"].tolist() == [12, 24, 36, 36]
    assert study.table("data/scores/bootstrap.parquet")["score"].nunique() == 36
    assert "CIDEr" in study.json("metrics/methods/untuned.json")
    for shown in (study.first_output, (study.folder / "data/report/index.html").read_text()):
        assert "The pretrained model before fine-tuning" in shown

    model = "data/models/vanilla/seed0"
    photos = [study.photos / f"images/photo{number}.jpg" for number in range(16, 20)]
    output = study.run("simicl", "caption", *photos, "--model", model, "--json")
    printed = next(line for line in output.splitlines() if line.startswith("[{"))
    tested = study.table("data/evaluations/vanilla/seed0/captions.parquet")["caption"].tolist()
    assert [row["caption"] for row in json.loads(printed)] == tested


def test_features_that_it_never_reads_retrain_nothing(study):
    study.change(features={"grid": 2}, model={"width": 32}, vocabulary={"min_count": 1})
    output = study.run("dvc", "repro", "evaluate")
    assert set(re.findall(r"(\d+) run\(s\) to make", output)) == {"0"}


def test_a_killed_fine_tuning_goes_on_to_the_same_adapter(study):
    forget_runs(study)
    study.sabotaged("train kill 6", "--force", "--single-item", "train@conditioned")
    assert not (study.folder / ADAPTER).exists()
    assert "checkpoint at step 5" in study.run(*TRAIN)
    assert (study.folder / ADAPTER).read_bytes() == study.adapter


def test_two_processes_learn_what_one_does(study):
    """Each needs several passes for its share of a batch."""
    alone = load_file(study.folder / ADAPTER)
    study.change(compute={"processes": 2})
    forget_runs(study)
    study.run(*TRAIN)
    together = load_file(study.folder / ADAPTER)
    learnt = [name for name in alone if "lora_B" in name]
    first, second = (torch.cat([w[name].flatten() for name in learnt]) for w in (alone, together))
    assert (first - second).norm() < 0.2 * first.norm()
