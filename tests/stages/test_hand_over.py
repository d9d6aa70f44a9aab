"""A workspace passes from the first release to this one, and from its owner to a colleague."""

import copy
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.conftest import unavailable

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]
FIRST_RELEASE, LAST_RELEASE = "a1e3962", "6b6904d"


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)'", output))


def source_of(commit, study):
    archive = subprocess.run(["git", "archive", commit], cwd=PROJECT, capture_output=True)
    if archive.returncode:
        unavailable(f"needs the commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release := study.folder.parent / "release", filter="data")
    return release


def init_by_the_first_release(study):
    init = [sys.executable, "-c", "from pipeline.commands.main import main; main()", "init"]
    release = source_of(FIRST_RELEASE, study)
    subprocess.run([*init, study.folder], cwd=release, env=study.environment, check=True)


def init_by_the_last_release(study):
    """Laid out as its wheel is, and ahead of today's on Python's path."""
    release, site = source_of(LAST_RELEASE, study), study.folder.parent / "site"
    shutil.copytree(release / "pipeline", site / "simicl")
    shutil.copytree(release / "stages", site / "simicl/stages")
    release.rename(site / "simicl/template")
    study.environment["PYTHONPATH"] = str(site)
    study.run("simicl", "init", ".")


def test_a_workspace_of_the_last_release_keeps_its_rule_and_its_results(new_study):
    study = new_study(init_by_the_last_release)
    study.change(methods=["simi"], seeds=[1], report={"check_references": False})
    study.run("dvc", "repro", "evaluate@simi-1")
    assert study.json("simicl.json")["version"] == "0.3.1"

    def run():
        curve = study.table("data/curves/simi/seed1.parquet")[["step", "phase", "loss", "CIDEr"]]
        tested = study.table("data/evaluations/simi/seed1/captions.parquet")[["image", "caption"]]
        weights = study.folder / "data/models/simi/seed1/model.safetensors"
        return curve.round(9).to_csv(), tested.to_csv(), hash(weights.read_bytes())

    before = run()
    del study.environment["PYTHONPATH"]
    assert "train.stop" in study.run("simicl", "upgrade")
    assert "simi: 1 run(s) to make" in study.run("dvc", "repro", "evaluate")
    assert run() == before


def results(study):
    files = [*study.folder.glob("metrics/methods/*"), *study.folder.glob("metrics/retrieval*")]
    weights = ["models/simi/seed0", "retrieval/model"]
    files += [study.folder / "data" / folder / "model.safetensors" for folder in weights]
    buckets = study.table("data/curricula/simi/buckets.parquet")
    return {file: file.read_bytes() for file in files}, buckets.iloc[:, :5].to_csv()


@pytest.fixture(scope="module")
def upgraded(new_study):
    study = new_study(init_by_the_first_release)
    study.change(methods=["simi"], train={"max_steps": 100})
    study.run("dvc", "repro")
    study.old_results = results(study)
    study.old_answers = answers(study)
    study.run("simicl", "upgrade")
    study.new_answers = answers(study)
    study.output = study.run("dvc", "repro")
    return study


def answers(study):
    model = ("--model", "data/models/simi/seed0")
    captions = study.run("simicl", "caption", study.photos / "images/photo17.jpg", *model)
    found = study.run("simicl", "search", "a green square")
    return captions.splitlines()[-1], re.findall(r"^ \d .*", found, re.MULTILINE)


def test_an_upgraded_workspace_gives_the_same_results_and_embeds_nothing(upgraded):
    assert "train@simi" in stages_run(upgraded.output)
    assert not (upgraded.folder / "pipeline").exists() and not (upgraded.folder / "stages").exists()
    assert not re.findall(r"[1-9]\d* \w+ to embed", upgraded.output)
    assert results(upgraded) == upgraded.old_results
    assert upgraded.new_answers == upgraded.old_answers and len(upgraded.old_answers[1]) == 5


def test_a_colleague_with_the_photos_elsewhere_reruns_nothing(upgraded, tmp_path):
    owner, colleague = upgraded, copy.copy(upgraded)
    owner.run("dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    owner.run("git", "add", "--all")
    owner.run("git", "commit", "--message", "Results")
    owner.run("dvc", "push")
    owner.run("git", "clone", ".", tmp_path / "clone")
    colleague.folder, colleague.photos = tmp_path / "clone", tmp_path / "elsewhere"
    shutil.copytree(owner.photos, colleague.photos, copy_function=shutil.copyfile)
    shutil.rmtree(owner.photos)
    colleague.environment = owner.environment | {"SIMICL_CACHE": str(tmp_path / "empty")}

    colleague.run("dvc", "pull")
    assert "params.local.yaml" in colleague.run("dvc", "repro", succeeds=False)
    local = {"datasets": {"flickr8k": {"root": str(colleague.photos)}}}
    (colleague.folder / "params.local.yaml").write_text(json.dumps(local))
    assert stages_run(colleague.run("dvc", "repro")) == {"fingerprint"}
    assert colleague.run("git", "status", "--porcelain") == ""
    assert not (tmp_path / "empty").exists()
    assert f"{colleague.photos}/images/photo" in colleague.run("simicl", "search", "a red square")
