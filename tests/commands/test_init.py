import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from pipeline.core.errors import InputError
from pipeline.core.files import read_record
from pipeline.core.params import read_params
from pipeline.pairs.table import PairTable, Place
from pipeline.workspace.release import MANIFEST, template_files
from pipeline.workspace.schema import Params
from pipeline.workspace.sizing import sizing_for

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


def test_the_study_fine_tunes_with_as_many_seeds_as_the_time_allows(simicl, monkeypatch):
    monkeypatch.setattr("pipeline.workspace.sizing._gigaflops", lambda: 200)
    for minutes, seeds in ((1, 1), (600, 3)):
        data = "--captions", "captions.csv", "--images", "images", "--seed", 1
        said = simicl("init", f"in {minutes}", *data, "--minutes", minutes).stdout
        params = Params.model_validate(read_params(Path(f"in {minutes}")))
        assert params.model.is_pretrained and params.retrieval.model.is_adapter
        assert len(params.seeds) == seeds
        assert params.methods == ["vanilla", "simi", "filter", "rewrite"]
        assert params.train.min_validations > 1  # or one pass would have no curve
        assert ("No useful study fits in 1." in said) == (minutes == 1)
        assert params.curriculum.steps < params.train.max_steps  # so every bucket is trained on


def test_a_large_data_set_is_cut_to_the_time_and_the_hardware(monkeypatch):
    photos = np.arange(40_000) // 5
    splits = np.where(photos < 6000, "train", np.where(photos < 7000, "val", "test"))
    pairs = pd.DataFrame({"image": photos, "caption": "A dog runs on the grass", "split": splits})

    def sized(gigaflops, minutes):
        monkeypatch.setattr("pipeline.workspace.sizing._gigaflops", lambda: gigaflops)
        return sizing_for(PairTable(pairs, Place(Path())), minutes)

    hour, evening, gpu = sized(200, 60), sized(200, 180), sized(100_000, 60)
    assert 100 < hour.part.training_photos < evening.part.training_photos < 6000
    assert 30 <= hour.part.held_out_photos < 1000
    assert hour.changes["train.max_steps"] * 20 >= 5 * hour.part.training_photos  # all are read
    assert len(gpu.changes["seeds"]) == 3 and (gpu.part.training_photos or 6000) > 1000
    whole = sized(200, int(hour.summary.rpartition("--minutes ")[2].strip(".")))
    assert not any(whole.part.limits().values()) and len(whole.changes["seeds"]) == 3


def test_the_version_is_that_of_the_workspace(simicl):
    simicl("init", "study")
    recorded = read_record(Path("study", MANIFEST))["version"]
    assert simicl("--version").stdout == f"simicl {recorded}\n"
