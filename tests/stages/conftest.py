import json
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from simicl.workspace.creation import change

PROJECT = Path(__file__).parents[2]
# Python imports this at start. It strikes when the stage has written, but not renamed, a file.
SABOTAGE = """
import os, resource, signal, sys

stage, blow, writes = os.environ["SABOTAGE"].split()
if f"simicl.stages.{stage}" in sys.orig_argv:
    left, fsync = iter(range(int(writes), -1, -1)), os.fsync
    own = os.getpid()  # its forked workers are spared

    def strike(descriptor):
        if os.getpid() == own and next(left, None) == 0:
            if blow == "kill":
                os.killpg(0, signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        fsync(descriptor)

    os.fsync = strike
"""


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

    def sabotaged(self, sabotage, *targets):
        hooks = self.folder.parent / "hooks"
        hooks.mkdir(exist_ok=True)
        (hooks / "sitecustomize.py").write_text(SABOTAGE)
        result = subprocess.run(
            ["dvc", "repro", *targets],
            cwd=self.folder,
            env=self.environment | {"PYTHONPATH": str(hooks), "SABOTAGE": sabotage},
            capture_output=True,
            text=True,
            start_new_session=True,  # the kill takes this group, and nothing else
        )
        assert (result.returncode == -9) == ("kill" in sabotage) and result.returncode, (
            result.stderr
        )
        return result.stderr

    def experiment(self, *changes, targets=()):
        return self.run("dvc", "exp", "run", *targets, *(f"--set-param={c}" for c in changes))

    def json(self, path):
        return json.loads((self.folder / path).read_text())

    def table(self, path):
        return pd.read_parquet(self.folder / path)

    def change(self, **sections):
        params = YAML().load(self.folder / "params.yaml")
        for key, value in sections.items():
            params[key] = {**params[key], **value} if isinstance(value, dict) else value
        YAML().dump(params, self.folder / "params.yaml")


@pytest.fixture(scope="session")
def new_study(tmp_path_factory, tiny_siglip, tiny_detr, tiny_gpt2, make_flickr):
    """Makes a workspace with tiny models, in which nothing has run."""

    def make(initialise=lambda study: study.run("simicl", "init", ".")):
        study = Workspace(tmp_path_factory.mktemp("study"))
        make_flickr(study.photos)
        study.folder.mkdir()
        initialise(study)

        params = YAML().load(study.folder / "params.yaml")
        if "stop" in params["train"]:  # which the first release lacks
            change(params, {"seeds": [0], "evaluate.java_metrics": True, "train.max_steps": 90})
        params["dataset"] = "flickr8k"
        params["datasets"]["flickr8k"]["root"] = str(study.photos)
        params["features"]["encoder"] = params["score"]["simi"]["encoder"] = tiny_siglip
        params.pop("define", None)
        params["methods"] = ["vanilla", "simi", "bootstrap"]
        params["score"]["addup"].update(
            detector=tiny_detr, language_model=tiny_gpt2, detector_size=32
        )
        params["datasets"]["nocaps"]["root"] = str(study.photos)
        params["retrieval"]["model"].update(joint_width=16, word_width=8, gru_width=16)
        params["retrieval"]["train"]["epochs"] = 4
        params["retrieval"]["evaluate"]["samples"] = [1, 3]
        params["vocabulary"]["min_count"] = 2
        params["model"].update(width=16, feedforward=16, decoder_layers=1)
        params["train"].update(
            learning_rate=0.03, warmup_steps=5, min_steps_per_validation=30, patience=1
        )
        YAML().dump(params, study.folder / "params.yaml")

        return study

    return make


class Stages:
    """A workspace in the current folder, whose stages run in this process and without DVC."""

    def __init__(self):
        self.params = YAML(typ="safe").load(PROJECT / "params.yaml")
        self.params["datasets"]["scenes"]["pictures"] = 30
        Path("plugins").mkdir()

    def fingerprint(self, changes=()):
        """With these dotted keys changed. Returns what it wrote."""
        change(self.params, dict(changes))
        YAML(typ="safe").dump(self.params, Path("params.yaml"))
        shutil.rmtree(folder := Path("data/fingerprints"), ignore_errors=True)
        self.run("fingerprint")
        files = (file for file in folder.rglob("*") if file.is_file())
        return {f.relative_to(folder).with_suffix("").as_posix(): f.read_bytes() for f in files}

    def run(self, *commands):
        from simicl.stages.workspace import call

        for stage, *arguments in map(str.split, commands):
            call(stage, import_module(f"simicl.stages.{stage}").main, *arguments)


@pytest.fixture
def stages(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.setattr(sys, "path", [*sys.path])  # to which plugins/ is added
    monkeypatch.setattr("simicl.workspace.pins.current_commit", lambda name: None)  # of the hub
    return Stages()
