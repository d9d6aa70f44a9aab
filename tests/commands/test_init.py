import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from simicl.core.errors import InputError
from simicl.core.files import read_record
from simicl.core.params import read_params
from simicl.pairs.part import Part
from simicl.pairs.table import PairTable, Place
from simicl.study.folds import Folds
from simicl.workspace.release import MANIFEST, template_files
from simicl.workspace.schema import Params
from simicl.workspace.sizing import sizing_for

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


def params_of(simicl, *options):
    said = simicl("init", *options, "--captions", "captions.csv", "--images", "images").stdout
    return Params.model_validate(read_params(Path(options[0]))), said


def test_the_study_is_fair_and_keeps_its_verdict_however_short_the_time(simicl, monkeypatch):
    monkeypatch.setattr("simicl.workspace.sizing._gigaflops", lambda: 200)
    for minutes, encoder in ((1, "open_clip"), (15, "siglip")):
        params, said = params_of(simicl, f"in {minutes}", "--minutes", minutes)
        assert encoder in params.features.encoder and encoder in params.score.of("simi").encoder
        assert (params.folds, params.seeds) == (5, [0, 1, 2, 3, 4])
        assert params.methods == ["vanilla", "random", "simi", "filter"]
        assert (params.train.stop, params.train.max_steps, params.features.grid) == (
            "budget",
            "auto",
            0,
        )
        assert params.vocabulary.max_words == 5 and params.evaluate.consensus
        assert ("No study with a verdict fits in 1." in said) == (minutes == 1)


def test_the_files_own_split_is_kept_unless_folds_are_asked_for(simicl):
    pairs = pd.read_csv("captions.csv").assign(split=["train"] * 48 + ["val"] * 6 + ["test"] * 6)
    pairs.assign(caption=pairs["image"] + " word" * 40)[::3].to_csv("captions.csv", index=False)
    params, _ = params_of(simicl, "own")
    assert (params.folds, params.report.metric, params.vocabulary.max_words) == (1, "overlap", 42)
    params, _ = params_of(simicl, "rotating", "--folds", 3)
    assert (params.folds, len(params.seeds)) == (3, 6)
    with pytest.raises(InputError, match="18 photos are too few for 5 folds, which need 20"):
        params_of(simicl, "few", "--folds", 5)


def test_fine_tuning_is_asked_for_with_or_without_a_model(simicl, monkeypatch):
    monkeypatch.setattr("simicl.encoders.checkpoints.current_commit", lambda name: None)
    for number, (named, model) in enumerate(
        {(): "SmolVLM-256M", ("some/model",): "some/model"}.items()
    ):
        params, _ = params_of(simicl, f"study{number}", "--pretrained", *named)
        assert params.model.is_pretrained and model in params.model.pretrained
        assert params.train.learning_rate == (0.001 if named else 0.002)


def test_a_large_data_set_loses_siglip_first_and_then_photos(monkeypatch):
    rows = np.arange(40_000)
    pairs = pd.DataFrame(
        {"image": (rows // 5).astype(str), "caption": [f"A dog runs on lawn {n}" for n in rows]}
    )
    pairs = pairs.assign(sha256=pairs["image"], row=rows, given="", group="", duplicate_of=None)
    folds = Folds.draw(PairTable(pairs, Place(Path())), 5, Part(), 0, "")

    def sized(gigaflops, minutes):
        monkeypatch.setattr("simicl.workspace.sizing._gigaflops", lambda: gigaflops)
        return sizing_for(folds, minutes)

    short, longer = sized(200, 15), sized(200, 30)
    assert 200 < short.total_photos < longer.total_photos < 8000 and 10 < short.minutes < 15
    whole = sized(200, int(short.summary.rpartition("--minutes ")[2].strip(".")))
    assert whole.total_photos is None and "open_clip" in whole.changes["features.encoder"]
    assert "siglip" in sized(200, 600).changes["features.encoder"]


def test_the_version_is_that_of_the_workspace(simicl):
    simicl("init", "study")
    recorded = read_record(Path("study", MANIFEST))["version"]
    assert simicl("--version").stdout == f"simicl {recorded}\n"
