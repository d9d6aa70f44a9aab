import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from ruamel.yaml import YAML

from pipeline.commands.template import template_files
from pipeline.errors import InputError
from stages.schema import Params

PROJECT = Path(__file__).parents[2]


def git(*words):
    return subprocess.check_output(["git", *words], text=True)


def test_own_data_becomes_a_committed_workspace_even_with_no_git_identity(simicl, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    simicl("init", "my study", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    params = Params.model_validate(YAML(typ="safe").load(Path("my study/params.yaml")))
    monkeypatch.chdir("my study")
    assert len(params.datasets[params.dataset].read("own", Path()).pairs) == 60
    assert git("status", "--porcelain") == ""
    assert set(git("ls-files").split()) == {place.as_posix() for place in template_files()}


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
        Path(name): PROJECT / name for name in ("pyproject.toml", "README.md")
    }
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
    assert set(map(Path, tracked)) == set(template_files())
    assert (tmp_path / "study/dvc.yaml").read_bytes() == (PROJECT / "dvc.yaml").read_bytes()
