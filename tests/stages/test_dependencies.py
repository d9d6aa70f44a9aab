import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.core.methods import METHODS
from stages.workspace import teacher_file

PROJECT = Path(__file__).parents[2]
STAGES = YAML(typ="safe").load(PROJECT / "dvc.yaml")["stages"]
# These import their package's other modules by name.
REGISTRIES = {"pipeline/scoring/scorers.py", "pipeline/captioning/model_folder.py"}


def imported_files(module, found):
    file = module.replace(".", "/") + ".py"
    if file in found or not (PROJECT / file).is_file():
        return found
    found.add(file)
    package = module.rpartition(".")[0]
    for node in ast.walk(ast.parse((PROJECT / file).read_text())):
        if isinstance(node, ast.ImportFrom):
            imported_files(resolve_name("." * node.level + (node.module or ""), package), found)
    for sibling in (PROJECT / file).parent.glob("*.py") if file in REGISTRIES else ():
        imported_files(f"{package}.{sibling.stem}", found)
    return found


def code_of(stage):
    """Its own modules, and the library's packages."""
    return {"/".join(file.split("/")[:2]) for file in imported_files(f"stages.{stage}", set())}


# fingerprint always runs, so it needs no dependencies.
@pytest.mark.parametrize("name", [name for name in STAGES if name != "fingerprint"])
def test_a_stage_depends_on_the_packages_it_imports_and_no_other(name):
    deps = STAGES[name].get("do", STAGES[name])["deps"]
    assert {path for path in deps if path.startswith(("pipeline", "stages"))} == code_of(name)


def test_a_new_format_retrains_nothing():
    readers = {name for name in STAGES if "pipeline/formats" in code_of(name)}
    assert readers == {"fingerprint", "prepare", "test_sets"}


def test_package_files_hold_no_code_that_a_stage_would_have_to_depend_on():
    for package in ("pipeline", "stages"):
        for file in (PROJECT / package).rglob("__init__.py"):
            assert [type(node) for node in ast.parse(file.read_text()).body] == [ast.Expr], file


def test_each_teacher_is_some_stages_output():
    outputs = [out for stage in STAGES.values() for out in stage.get("outs", [])]
    for name, method in METHODS.items():
        assert (teacher_file(name).as_posix() in outputs) == bool(method.teacher)
