"""The real dvc.yaml in a fresh repository, with a tiny encoder."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML

PROJECT = Path(__file__).parents[2]
METHODS = ["vanilla", "random", "simi"]
EVERY_STAGE = {
    *("fingerprint", "prepare", "features", "report"),
    *(f"{stage}@{method}" for stage in ("score", "curriculum") for method in METHODS),
    *(f"{stage}@{method}-0" for stage in ("train", "evaluate") for method in METHODS),
}


class Workspace:
    def __init__(self, folder):
        self.folder = folder / "project"
        self.photos = folder / "flickr"
        # No Java on this PATH, whatever the machine has.
        tools = folder / "tools"
        tools.mkdir(exist_ok=True)
        if not (tools / "git").exists():
            (tools / "git").symlink_to(shutil.which("git"))
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{tools}",
            "SIMICL_CACHE": str(folder / "store"),
            "DVC_SITE_CACHE_DIR": str(folder / "dvc-site"),
            "PYTHONDONTWRITEBYTECODE": "",  # as for users, whose __pycache__ must change nothing
            **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
        }

    def run(self, *command, succeeds=True):
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def json(self, path):
        return json.loads((self.folder / path).read_text())

    def table(self, path):
        return pd.read_parquet(self.folder / path)


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)'", output))


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny_siglip, make_flickr):
    """A finished and committed study."""
    study = Workspace(tmp_path_factory.mktemp("study"))
    make_flickr(study.photos)
    for folder in ("pipeline", "stages"):
        shutil.copytree(PROJECT / folder, study.folder / folder)
    for file in (
        "dvc.yaml",
        ".dvcignore",
        ".gitignore",
        "data/.gitignore",
        ".dvc/config",
        ".dvc/.gitignore",
    ):
        (study.folder / file).parent.mkdir(exist_ok=True)
        shutil.copy(PROJECT / file, study.folder / file)

    params = YAML().load(PROJECT / "params.yaml")
    params["dataset"] = "flickr8k"
    params["datasets"]["flickr8k"]["root"] = str(study.photos)
    params["features"]["encoder"] = params["score"]["simi"]["encoder"] = tiny_siglip
    params["vocabulary"]["min_count"] = 2
    params["model"].update(width=16, feedforward=16, decoder_layers=1)
    params["train"].update(
        learning_rate=0.03, warmup_steps=5, min_steps_per_validation=30, patience=1
    )
    YAML().dump(params, study.folder / "params.yaml")

    study.run("git", "init")
    study.first_output = study.run("dvc", "repro")
    study.run("git", "add", "--all")
    study.run("git", "commit", "--message", "Baseline")
    return study


@pytest.fixture
def changed_study(study):
    """The same study, put back afterwards: no experiment, failed or not, may lose it."""
    yield study
    study.run("git", "reset", "--hard")
    study.run("dvc", "checkout", "--force")
    assert (study.folder / "data/models/simi/seed0/model.safetensors").is_file()


def test_the_first_run_writes_the_public_files_and_prints_the_comparison(study):
    assert stages_run(study.first_output) == EVERY_STAGE
    assert "METEOR is left out: it needs Java" in study.first_output
    for method in METHODS:
        metrics = study.json(f"metrics/methods/{method}.json")
        assert list(metrics) == ["BLEU-4", "ROUGE-L", "CIDEr"]
        assert metrics["CIDEr"] > 50
        assert re.search(rf"^{method} +\d", study.first_output, re.MULTILINE)
        captions = study.table(f"data/evaluations/{method}/seed0/captions.parquet")
        assert captions["image"].tolist() == [f"photo{number}.jpg" for number in range(16, 20)]
        assert captions["CIDEr"].mean() == pytest.approx(metrics["CIDEr"], abs=0.01)
        assert study.table(f"data/scores/{method}.parquet").shape == (36, 4)
    assert study.json("metrics/result.json") == study.json("metrics/methods/simi.json")

    cosines = study.table("data/curricula/simi/buckets.parquet").groupby("bucket")["score"]
    assert cosines.size().tolist() == [12, 12, 12]
    assert cosines.min()[1] >= cosines.max()[2] and cosines.min()[2] >= cosines.max()[3]


def test_the_plots_hold_each_methods_curve_and_merges(study):
    plots = json.loads(study.run("dvc", "plots", "show", "--json"))["data"]
    points = pd.DataFrame(plots["validation by step"][0]["content"]["data"]["values"])
    merges = points["merged"].astype(int).groupby(points["method"]).sum()
    assert merges.to_dict() == {"vanilla": 0, "random": 2, "simi": 2}


def test_a_second_run_only_fingerprints(study):
    assert stages_run(study.run("dvc", "repro")) == {"fingerprint"}
    assert study.run("git", "status", "--porcelain") == ""


def test_another_bucket_count_retrains_only_the_curricula(changed_study):
    output = changed_study.run("dvc", "exp", "run", "-S", "curriculum.L=5")
    assert stages_run(output) == {
        *("fingerprint", "report"),
        *(f"curriculum@{method}" for method in METHODS),
        *(
            f"{stage}@{method}-0"
            for stage in ("train", "evaluate")
            for method in ("random", "simi")
        ),
    }
    assert len(changed_study.json("data/curricula/simi/curriculum.json")["buckets"]) == 5

    assert "vanilla" not in changed_study.run("dvc", "metrics", "diff")
    # With unchanged rows too, since on so little data the scores may well come out the same.
    longest = changed_study.run("dvc", "metrics", "diff", "--all").strip().splitlines()
    assert longest[0].split() == ["Path", "Metric", "HEAD", "workspace", "Change"]
    assert len(longest) == 1 + 15
    assert max(map(len, longest)) <= 100


def test_a_method_that_is_no_longer_listed_leaves_the_metrics(changed_study):
    output = changed_study.run("dvc", "exp", "run", "-S", "methods=[vanilla]")
    assert stages_run(output) == {"fingerprint", "report"}
    assert "report.method (simi) is not in methods" in output
    assert changed_study.json("metrics/result.json") == {}
    assert [file.stem for file in changed_study.folder.glob("metrics/methods/*")] == ["vanilla"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("methods=[vanilla,smi]", "unknown method 'smi'. Valid methods: vanilla"),
        ("dataset=flicker", "unknown dataset 'flicker'. Valid datasets: scenes"),
        ("datasets.flickr8k.root=/no/such/folder", "there is no folder /no/such/folder"),
    ],
)
def test_bad_input_stops_in_the_first_stage(changed_study, change, cause):
    output = changed_study.run("dvc", "exp", "run", "-S", change, succeeds=False)
    assert stages_run(output) == {"fingerprint"}
    assert cause in output and "Traceback" not in output


# Last, since the files' times cannot be put back.
def test_edited_source_files_rerun_what_follows_and_embed_only_what_is_new(study):
    captions = study.photos / "Flickr8k.token.txt"
    captions.write_text(captions.read_text().replace("Photo 3\n", "Photo 7 is red\n"))
    output = study.run("dvc", "repro", "curriculum@simi")
    assert stages_run(output) == {"fingerprint", "prepare", "score@simi", "curriculum@simi"}
    assert "train@simi-0" in json.loads(study.run("dvc", "status", "--json"))
    assert re.findall(r"([1-9]\d* \w+) to embed", output) == ["1 captions"]
    assert "Photo 7 is red" in study.table("data/scores/simi.parquet")["caption"].tolist()

    Image.new("RGB", (40, 30), "black").save(study.photos / "images/photo17.jpg")
    output = study.run("dvc", "repro", "features")
    assert re.findall(r"([1-9]\d* \w+) to embed", output) == ["1 photos"]
