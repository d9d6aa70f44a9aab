"""`dvc repro` is killed, or its disk fills, in the middle of a write. Then it is run again."""

import re
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.slow
TARGETS = ["train@random", "train_retrieval"]
RESULTS = ["features/grid.npy", "features/pooled.npy", "models/random/seed0/model.safetensors"]
RESULTS += [f"retrieval/trained/{name}/model.safetensors" for name in ("model", "baseline")]


def results(study):
    curve = (
        study.table("data/curves/random/seed0.parquet")
        .drop(columns=["seconds", "by_photo"])
        .to_csv()
    )
    return curve, *((study.folder / "data" / file).read_bytes() for file in RESULTS)


@pytest.fixture(scope="module")
def scenes(new_study):
    def make():
        study = new_study()
        study.change(
            dataset="scenes",
            methods=["random"],
            train={"max_steps": 30, "min_steps_per_validation": 8, "learning_rate": 0.003}
            | {"self_critical_steps": 10},
            compute={"checkpoint_seconds": 0},
        )
        return study

    return make


@pytest.fixture(scope="module")
def unbroken(scenes):
    study = scenes()
    study.run("dvc", "repro", *TARGETS)
    return study


def test_a_run_that_is_stopped_again_and_again_ends_as_an_unbroken_one(scenes, unbroken):
    study = scenes()
    study.sabotaged("features kill 1", "features")
    message = study.sabotaged("features full 0", "features")
    assert "136 photos to embed, 64 in the store" in message
    assert re.search(r"Error: .*File too large: .*safetensors", message)

    assert "72 photos to embed" in study.sabotaged("train kill 12", TARGETS[0])
    message = study.sabotaged("train full 14", TARGETS[0])
    assert "checkpoint at step 11" in message and "Traceback" not in message
    # After the four steps that are left and their end, five of self-critical training.
    assert "checkpoint at step 26" in study.sabotaged("train kill 10", TARGETS[0])
    # After the first model's 80 steps, and some of the second's.
    study.sabotaged("train_retrieval kill 120", TARGETS[1])
    output = study.run("dvc", "repro", *TARGETS)
    steps = sorted(map(int, re.findall(r"checkpoint at step (\d+)", output)))
    assert len(steps) == 3 and steps[0] == 5 and steps[-1] == 30  # the first model is in the store

    assert results(study) == results(unbroken)
    assert not list(study.folder.glob("data/checkpoints/*"))
    assert not list(study.folder.parent.rglob("*.partial"))


def test_a_checkpoint_of_other_parameters_or_data_is_not_used(scenes):
    study = scenes()
    study.sabotaged("train kill 5", TARGETS[0])
    study.change(model={"dropout": 0.1})
    assert "checkpoint" not in study.sabotaged("train kill 5", TARGETS[0])
    study.change(noise={"rate": 0.1})
    assert "checkpoint" not in study.run("dvc", "repro", TARGETS[0])
    assert len(list(study.folder.glob("data/checkpoints/*.safetensors"))) == 2


def test_a_killed_stage_keeps_the_runs_that_it_has_finished(scenes, unbroken):
    study = scenes()
    study.change(seeds=[0, 1, 2], compute={"checkpoint_seconds": 60})
    study.environment["SIMICL_CACHE"] = unbroken.environment["SIMICL_CACHE"]
    assert "2 run(s) to make, 1 in the store" in study.sabotaged("train kill 2", TARGETS[0])
    assert "0 run(s) to make, 3 in the store" in study.run("dvc", "repro", TARGETS[0])
    side_by_side = study.folder / "data/models/random/seed2/model.safetensors"
    weights = side_by_side.read_bytes()
    study.change(seeds=[2])
    study.environment["SIMICL_CACHE"] += "-alone"
    shutil.copytree(
        unbroken.environment["SIMICL_CACHE"],
        study.environment["SIMICL_CACHE"],
        ignore=shutil.ignore_patterns("runs"),
    )
    assert "1 run(s) to make" in study.run("dvc", "repro", TARGETS[0])
    assert side_by_side.read_bytes() == weights


def test_two_workspaces_fill_one_store_at_once(unbroken, tmp_path):
    environment = unbroken.environment | {"SIMICL_CACHE": str(tmp_path / "store")}
    folders = [shutil.copytree(unbroken.folder, tmp_path / name) for name in "ab"]
    runs = []
    for folder in folders:
        shutil.rmtree(folder / "data/features")
        command = ["python", "-m", "simicl.stages.features"]
        runs.append(subprocess.Popen(command, cwd=folder, env=environment))
    assert [run.wait() for run in runs] == [0, 0]
    for folder in folders:
        assert (folder / "data/features/grid.npy").read_bytes() == results(unbroken)[1]
