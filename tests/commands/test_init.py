import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from pipeline.core.errors import InputError
from pipeline.core.files import read_record
from pipeline.core.params import read_params
from pipeline.workspace.release import MANIFEST, template_files
from pipeline.workspace.schema import Params

PROJECT = Path(__file__).parents[2]


def git(*words):
    return subprocess.check_output(["git", *words], text=True)


def test_own_data_becomes_a_committed_workspace_even_with_no_git_identity(simicl, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    simicl("init", "my study", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    params = Params.model_validate(read_params(Path("my study")))
    monkeypatch.chdir("my study")
    assert len(params.datasets[params.dataset].read("own", Path()).pairs) == 60
    assert git("status", "--porcelain") == ""
    assert set(git("ls-files").split()) == {MANIFEST, *template_files()}
    assert "images" not in Path("params.yaml").read_text().partition("scenes:")[0]


def test_it_never_overwrites_and_leaves_nothing_after_bad_data(simicl, add_rows):
    Path("study/data").mkdir(parents=True)
    Path("study/params.yaml").write_text("mine")
    with pytest.raises(InputError, match=r"(?s)would overwrite.*params.yaml.*data"):
        simicl("init", "study")
    assert sorted(file.name for file in Path("study").iterdir()) == ["data", "params.yaml"]
    assert Path("study/params.yaml").read_text() == "mine"

    add_rows("absent.jpg,Gone")
    with pytest.raises(InputError, match=r"absent.jpg"):
        simicl("init", "other", "--captions", "captions.csv", "--images", "images")
    assert not Path("other").exists()


def test_an_existing_repositorys_files_stay_out_of_the_commit(simicl):
    git("init")
    git("add", "captions.csv")
    simicl("init", ".")
    assert "A  captions.csv" in git("status", "--porcelain")


def test_a_wheel_makes_the_same_workspace_as_the_checkout(tmp_path):
    files = template_files() | {
        name: PROJECT / name for name in ("pyproject.toml", "README.md", "LICENSE")
    }
    for folder in ("pipeline", "stages"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PROJECT / folder, tmp_path / "source" / folder, ignore=ignored)
    for place, source in files.items():
        (tmp_path / "source" / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, tmp_path / "source" / place)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path / "source", check=True)
    ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    init = "import simicl.commands.main as m; assert 'site' in m.__file__; m.main()"
    subprocess.run(
        [sys.executable, "-c", init, "init", "../study"], cwd=tmp_path / "site", check=True
    )

    tracked = git("-C", tmp_path / "study", "ls-files").split()
    assert set(tracked) == {MANIFEST, *template_files()} and len(tracked) <= 30
    assert (tmp_path / "study/dvc.yaml").read_bytes() == (PROJECT / "dvc.yaml").read_bytes()

    stamp = "from simicl.stages.records import stamp; assert list(stamp('train')) == ['version']"
    subprocess.run([sys.executable, "-c", stamp], cwd=tmp_path / "site", check=True)


@pytest.fixture
def repository(simicl, monkeypatch):
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "test")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "test@example.com")
    Path("data").mkdir()
    Path("data/old.csv").touch()
    git("init")
    git("add", "data", "captions.csv")
    git("commit", "--message", "Mine")
    shutil.rmtree("data")


def test_a_pending_deletion_stays_pending(simicl, repository):
    simicl("init", ".")
    assert " D data/old.csv" in git("status", "--porcelain")


@pytest.mark.parametrize(
    ("obstacle", "message"), [(".git/hooks/pre-commit", "no thanks"), (".git/MERGE_HEAD", "merge")]
)
def test_a_refused_commit_leaves_all_as_it_was(simicl, repository, obstacle, message):
    before = git("status", "--porcelain", "--ignored")
    Path(obstacle).parent.mkdir(exist_ok=True)
    Path(obstacle).write_text("#!/bin/sh\necho no thanks\nexit 1\n")
    Path(obstacle).chmod(0o755)
    with pytest.raises(InputError, match=message):
        simicl("init", ".", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    Path(obstacle).unlink()
    assert git("status", "--porcelain", "--ignored") == before
    assert simicl("init", ".").exit_code == 0


@pytest.mark.parametrize(("enough", "architecture"), [(10_000, "pretrained"), (20, "transformer")])
def test_the_captioner_suits_the_data(simicl, monkeypatch, enough, architecture):
    monkeypatch.setattr("pipeline.workspace.sizing.FEWEST_PAIRS_FROM_SCRATCH", enough)
    said = simicl("init", "study", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    params = Params.model_validate(read_params(Path("study")))
    assert params.model.architecture == architecture
    assert params.retrieval.model.architecture == "adapter"
    assert {"filter", params.report.method} <= set(params.methods)
    assert ("fine-tunes SmolVLM" in said.stdout) == params.model.is_pretrained
    assert "It should take roughly" in said.stdout
    assert params.curriculum.steps < params.train.max_steps  # so every bucket is trained on


def test_the_version_is_that_of_the_workspace(simicl):
    simicl("init", "study")
    recorded = read_record(Path("study", MANIFEST))["version"]
    assert simicl("--version").stdout == f"simicl {recorded}\n"
