import json
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.core.errors import InputError
from pipeline.workspace.release import MANIFEST, code_digest, code_files
from pipeline.workspace.schema import Params
from pipeline.workspace.upgrade import with_new_parameters

FIRST_PARAMS = Path(__file__).parents[1] / "formats/v1/params.yaml"


def contents(folder):
    return {f: f.read_bytes() for f in folder.rglob("*") if f.is_file() and ".git" not in f.parts}


@pytest.fixture
def older(simicl):
    """A workspace whose release had a package that is gone, and other code for the report."""
    simicl("init", study := Path("study"))
    manifest = json.loads((study / MANIFEST).read_text())
    for place in ("pipeline/gone/old.py", "pipeline/report/page.py"):
        (study / place).parent.mkdir(exist_ok=True)
        (study / place).write_text("# old\n")
        manifest["files"][place] = code_digest(study / place)
    (study / MANIFEST).write_text(json.dumps(manifest))
    return study


def test_a_new_workspace_is_up_to_date(simicl):
    simicl("init", "study", "--captions", "captions.csv", "--images", "images", "--seed", 1)
    before = contents(Path("study"))
    assert "is up to date" in simicl("upgrade", "study").stdout
    assert contents(Path("study")) == before


def test_the_code_is_replaced_and_what_is_the_users_stays(simicl, older):
    own = {"pipeline/scoring/mine.py": "# mine", ".dvc/config": "[core]\nremote = mine\n"}
    for place, text in own.items():
        (older / place).write_text(text)
    (older / ".gitignore").write_text("notes")
    (older / "pipeline/report/page.py").write_bytes(
        b"# old\r\n"
    )  # as git for Windows checks it out
    said = simicl("upgrade", older).stdout
    assert "\n  evaluate_retrieval, report\n" in said
    assert all(
        (older / p).read_bytes() == source.read_bytes() for p, source in code_files().items()
    )
    assert not (older / "pipeline/gone").exists()
    assert {place: (older / place).read_text() for place in own} == own
    assert {"notes", "/params.local.yaml"} <= set((older / ".gitignore").read_text().split())
    assert "is up to date" in simicl("upgrade", older).stdout


def test_edited_code_stops_it_unless_forced_and_is_then_kept(simicl, older):
    (older / "stages/train.py").write_text("# edited")
    before = contents(older)
    with pytest.raises(InputError, match=r"(?s)edited 1 file.*--force.*stages/train.py"):
        simicl("upgrade", older)
    assert contents(older) == before
    assert "stages/train.py" in simicl("upgrade", older, "--force").stdout
    (kept,) = older.glob("data/before-upgrade/*/stages/train.py")
    assert kept.read_text() == "# edited" != (older / "stages/train.py").read_text()


def test_what_cannot_be_upgraded_is_left_alone(simicl, older):
    with pytest.raises(InputError, match="is no simicl workspace"):
        simicl("upgrade", "images")
    (older / "params.yaml").write_text("methods: [")
    with pytest.raises(InputError, match="not valid YAML"):
        simicl("upgrade", older)
    assert (older / "pipeline/gone/old.py").exists()
    (older / MANIFEST).write_text('{"simicl_format": 1, "version": "99.0", "files": {}}')
    with pytest.raises(InputError, match=r"of simicl 99.0"):
        simicl("upgrade", older)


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
    assert "# of the training captions" in text
