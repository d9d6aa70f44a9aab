import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from pipeline.methods import METHODS
from stages.workspace import scorer_file, teacher_file

PROJECT = Path(__file__).parents[2]
STAGES = YAML(typ="safe").load(PROJECT / "dvc.yaml")["stages"]


def imported_files(module, found):
    file = module.replace(".", "/") + ".py"
    if file not in found and (PROJECT / file).is_file():
        found.add(file)
        for node in ast.walk(ast.parse((PROJECT / file).read_text())):
            if isinstance(node, ast.ImportFrom):
                name = "." * node.level + (node.module or "")
                imported_files(resolve_name(name, module.rpartition(".")[0]), found)
    return found


# fingerprint always runs, so it needs no dependencies.
@pytest.mark.parametrize("name", [name for name in STAGES if name != "fingerprint"])
def test_a_stage_depends_on_the_code_it_imports_and_no_other(name):
    stage = STAGES[name].get("do", STAGES[name])
    declared = {path for path in stage["deps"] if path.endswith(".py")}
    assert declared == imported_files(f"stages.{name}", set())


def test_package_files_hold_no_code_that_a_stage_would_have_to_depend_on():
    for package in ("pipeline", "stages"):
        for file in (PROJECT / package).rglob("__init__.py"):
            assert [type(node) for node in ast.parse(file.read_text()).body] == [ast.Expr], file


def test_what_each_scorer_needs_is_some_stages_output():
    outputs = [out for stage in STAGES.values() for out in stage.get("outs", [])]
    for name, method in METHODS.items():
        assert scorer_file(name).as_posix() in outputs
        assert (teacher_file(name).as_posix() in outputs) == bool(method.teacher)
