"""The cases in ../shared: each is a folder with a `command` and what is expected of it.

`simicl` runs in this process, since starting it anew for each would take minutes. Only a command
that needs a whole shell starts it.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from simicl.commands.main import app
from simicl.core.errors import InputError
from tests.conftest import SHARED_DATA, unavailable

pytestmark = pytest.mark.slow

KINDS = ["cases", *(f"open-cases/{k}" for k in ("safety", "layouts", "results", "studies"))]
TOOLS = ["mkdir", "ln", "bash", "cat", "grep", "head", "git"]
run_for_real = subprocess.run


def cases():
    for kind in KINDS:
        found = sorted((SHARED_DATA.parent / kind).glob("*/command"))
        yield from [f"{kind}/{command.parent.name}" for command in found] or [kind]


def simicl(words):
    result = CliRunner().invoke(app, words)
    if isinstance(result.exception, InputError | OSError):
        return 1, result.stdout, f"{result.stderr}Error: {result.exception}"
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return result.exit_code, result.stdout, result.stderr


def run(command, check=False, **options):
    """Stands in for subprocess.run, through which the cases' own scripts call simicl."""
    words = shlex.split(command) if isinstance(command, str) else command
    if words[0] != "simicl":
        return run_for_real(command, check=check, **options)
    result = subprocess.CompletedProcess(command, *simicl(words[1:]))
    assert not (check and result.returncode), result.stderr
    return result


def run_script(script, monkeypatch):
    """Most cases use only lines, &&, $? and a redirection. Bash does the rest."""
    if re.search(r"[|!]|\$\(|\bgrep\b", script):
        return run_for_real(["bash", "-c", script], capture_output=True, text=True)
    result = subprocess.CompletedProcess(script, 0, "", "")
    for line in script.strip().splitlines():
        for step in line.replace("$?", str(result.returncode)).split(" && "):
            command, file, with_errors = re.fullmatch(r"(.*?)(?: > (\S+)( 2>&1)?)?", step).groups()
            if command.startswith("python "):
                monkeypatch.setattr(sys, "argv", command.split()[1:])
                runpy.run_path(sys.argv[0], run_name="__main__")
                result = subprocess.CompletedProcess(command, 0, "", "")
            else:
                result = run(command, shell=True, capture_output=True, text=True)
            if file:
                Path(file).write_text(result.stdout + (result.stderr if with_errors else ""))
            if result.returncode:
                break
    return result


def composed(pairs):
    return sorted([unicodedata.normalize("NFC", cell) for cell in pair] for pair in pairs)


@pytest.mark.parametrize("case", list(cases()))
def test_a_case_holds(case, tmp_path, monkeypatch):
    source = SHARED_DATA.parent / case
    if not (source / "command").is_file():
        unavailable(f"needs the cases in {source}")
    folder = shutil.copytree(source, tmp_path / "case", copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    (tools := tmp_path / "tools").mkdir()  # without Java, which would start for each evaluation
    for tool in TOOLS:
        (tools / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{Path(sys.executable).parent}")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(subprocess, "run", run)

    expected = json.loads(Path("expected.json").read_text())
    result = run_script(Path("command").read_text(), monkeypatch)
    said = result.stdout + result.stderr
    if cause := expected.pop("or_names", None):
        if re.search(rf"(Warning|Error): (.|\n )*({cause})", said, re.IGNORECASE):
            return
        assert expected, f"Nothing names the cause: {said}"
    if "error_mentions" in expected:
        assert result.returncode and expected["error_mentions"] in said
    elif "warning_mentions" in expected:
        assert expected["warning_mentions"] in said
    else:
        assert result.returncode == 0, said
        if "pairs" in expected:
            table = pd.read_parquet("pairs.parquet")
            assert composed(table[["image", "caption"]].values) == composed(expected["pairs"])
            splits = dict(table[["image", "split"]].values)
            assert splits == expected.get("splits", splits)
        elif "succeeds" not in expected:
            scores = json.loads(result.stdout)
            assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=0.01)
