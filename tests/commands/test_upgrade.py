import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from simicl.core.errors import InputError
from simicl.workspace.new_parameters import with_new_parameters
from simicl.workspace.release import MANIFEST, check_release, content_digest, release_files
from simicl.workspace.schema import Params

SOURCE = ["pipeline/core/methods.py", "pipeline/report/page.py", "stages/train.py"]
FIRST_PARAMS = Path(__file__).parents[1] / "formats/v1/params.yaml"


def contents(folder):
    return {f: f.read_bytes() for f in folder.rglob("*") if f.is_file() and ".git" not in f.parts}


@pytest.fixture
def older(simicl):
    """As simicl 0.2 made one, with a copy of its source."""
    simicl("init", study := Path("study"))
    shutil.rmtree(study / "plugins")
    files = json.loads((study / MANIFEST).read_text())["files"]
    del files["plugins/example.py"]
    for place in (*SOURCE, "dvc.yaml", "recipes/pretrained.txt"):
        (study / place).parent.mkdir(parents=True, exist_ok=True)
        (study / place).write_text("# old\n")
        files[place] = content_digest(study / place)
    (study / "pipeline/__pycache__").mkdir()
    (study / MANIFEST).write_text(
        json.dumps({"simicl_format": 1, "version": "0.2.0", "files": files})
    )
    return study


def test_a_new_workspace_is_up_to_date(simicl):
    simicl("init", "study", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    before = contents(Path("study"))
    assert "is up to date" in simicl("upgrade", "study").stdout
    assert contents(Path("study")) == before


def test_the_copy_of_the_source_goes_and_what_is_the_users_stays(simicl, older):
    (older / ".dvc/config").write_text("[core]\nremote = mine\n")
    (older / ".gitignore").write_text("notes")
    (older / "pipeline/report/page.py").write_bytes(b"# old\r\n")  # as git for Windows has it
    (older / "data/features").mkdir()
    recipe = {"simicl_format": 1, "encoder": "some/model", "encoder_commit": "a" * 40}
    (older / "data/features/features.json").write_text(json.dumps(recipe))
    with pytest.raises(InputError, match=r"of simicl 0.2.0.*run `simicl upgrade`"):
        check_release(older)

    assert "Warning" not in simicl("upgrade", older).stdout
    check_release(older)
    assert all((older / p).read_bytes() == own.read_bytes() for p, own in release_files().items())
    assert not (older / "pipeline").exists() and not (older / "stages").exists()
    assert "remote = mine" in (older / ".dvc/config").read_text()
    assert {"notes", "/params.local.yaml"} <= set((older / ".gitignore").read_text().split())
    assert json.loads((older / "models.json").read_text())["commits"] == {"some/model": "a" * 40}
    assert "is up to date" in simicl("upgrade", older).stdout


def test_edited_and_added_files_stay_and_are_named(simicl, older):
    own = ["pipeline/core/methods.py", "pipeline/core/mine.py", "recipes/pretrained.txt"]
    for place in own:
        (older / place).write_text("# mine")
    params = older / "params.yaml"
    params.write_text(params.read_text().replace("methods: [", "methods: [mine, "))
    said = simicl("upgrade", older).stdout
    assert all(place in said and (older / place).read_text() == "# mine" for place in own)
    assert "no longer run" in said and not (older / "pipeline/report").exists()


def test_an_edited_dvc_yaml_stops_it_unless_forced_and_is_then_kept(simicl, older):
    (older / "dvc.yaml").write_text("# edited")
    before = contents(older)
    with pytest.raises(InputError, match=r"edited dvc.yaml.*--force"):
        simicl("upgrade", older)
    assert contents(older) == before
    simicl("upgrade", older, "--force")
    (kept,) = older.glob("data/before-upgrade/*/dvc.yaml")
    assert kept.read_text() == "# edited" != (older / "dvc.yaml").read_text()


def test_what_cannot_be_upgraded_is_left_alone(simicl, older):
    with pytest.raises(InputError, match="is no simicl workspace"):
        simicl("upgrade", "images")
    (older / "params.yaml").write_text("methods: [")
    with pytest.raises(InputError, match="not valid YAML"):
        simicl("upgrade", older)
    assert (older / "stages/train.py").exists()
    (older / MANIFEST).write_text('{"simicl_format": 1, "version": "99.0", "files": {}}')
    with pytest.raises(InputError, match=r"of simicl 99.0"):
        simicl("upgrade", older)
    with pytest.raises(InputError, match=r"Install simicl 99.0\.$"):
        check_release(older)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_new_parameters_keep_the_meaning_and_every_line_of_the_users(tmp_path, ending):
    old = FIRST_PARAMS.read_text().replace("L: 3", "L:   4  # my choice").splitlines()
    (file := Path(shutil.copy(FIRST_PARAMS, tmp_path))).write_bytes(ending.join(old).encode())
    text, added = with_new_parameters(file)
    assert {"datasets.scenes.wrong_share", "curriculum.pacing", "retrieval"} <= set(added)
    lines = iter(text.split(ending))
    assert all(line in lines for line in old)
    before, after = (YAML(typ="safe").load(own) for own in ("\n".join(old), text))
    assert Params.model_validate(before) == Params.model_validate(after)
    assert after["datasets"]["scenes"]["wrong_share"] == 0.1
    assert (after["define"], after["report"]["baseline"]) == ({}, None)
    assert "# of the training captions" in text
