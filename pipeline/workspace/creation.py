"""Make a new workspace: a git and DVC repository whose stages run the installed simicl."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..core.errors import InputError, bullet_list
from ..core.params import LOCAL_FILE, PARAMS_FILE
from .pins import PINS_FILE
from .release import MANIFEST, template_files, write_manifest

# `dvc repro` deletes and rewrites what lies in data/ and metrics/.
CLAIMED = ["dvc.yaml", "dvc.lock", PARAMS_FILE, LOCAL_FILE, MANIFEST, ".gitignore", ".dvcignore"]
CLAIMED += [PINS_FILE, ".dvc", "plugins", "recipes", "data", "metrics"]
# Where git keeps the state of each, during which it refuses a commit of some files alone.
UNFINISHED = {"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}
UNFINISHED |= {"rebase-merge": "rebase", "rebase-apply": "rebase"}
PLACEHOLDER_IDENTITY = {"user.name": "simicl", "user.email": "simicl@example.invalid"}

OWN_DATASET = "own"


def check_free(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file.")
    if taken := [name for name in CLAIMED if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already holds what a workspace would overwrite. "
            f"Choose another folder.{bullet_list(taken)}"
        )
    if not shutil.which("git"):
        raise InputError("A workspace needs git, and there is none on the PATH.")
    if not (folder / ".git").exists():
        return
    git_folder = folder / _git(folder, "rev-parse", "--git-dir").strip()
    if unfinished := [what for name, what in UNFINISHED.items() if (git_folder / name).exists()]:
        raise InputError(f"A git {unfinished[0]} is in progress in {folder}. Finish it first.")
    places = [*template_files(), MANIFEST]
    if deleted := _git(folder, "status", "--porcelain", "--", *places).splitlines():
        raise InputError(
            f"{folder} has deletions that are not committed, of names that a workspace needs. "
            f"Commit them first.{bullet_list(deleted)}"
        )


def repository_around(folder: Path) -> Path | None:
    """Where the workspace does not become a part of it."""
    place = folder.resolve()
    found = next((own for own in (place, *place.parents) if (own / ".git").exists()), None)
    return None if found == place else found


def create_workspace(
    folder: Path, dataset: dict[str, Any] | None, changes: Mapping[str, Any]
) -> None:
    files = template_files()
    with _undone_on_failure(folder, [*files, MANIFEST]):
        for place, source in files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / place)
        write_manifest(folder)
        if dataset:
            _use_own_data(folder, dataset, changes)
        _commit(folder, [*files, MANIFEST])


def change(params: Any, changes: Mapping[str, Any]) -> None:
    for place, value in changes.items():
        *sections, key = place.split(".")
        reduce(getitem, sections, params)[key] = value


def _use_own_data(folder: Path, dataset: dict[str, Any], changes: Mapping[str, Any]) -> None:
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    paths = {key: dataset[key] for key in ("root", "file")}
    yaml.dump({"datasets": {OWN_DATASET: paths}}, folder / LOCAL_FILE)
    params = yaml.load(folder / PARAMS_FILE)
    change(params, changes)
    params["dataset"] = OWN_DATASET
    comment = f"its root and file are in {LOCAL_FILE}"
    params["datasets"].insert(0, OWN_DATASET, dataset | dict.fromkeys(paths), comment)
    yaml.dump(params, folder / PARAMS_FILE)


def _commit(folder: Path, places: Sequence[str]) -> None:
    """`dvc exp run` needs a commit. It holds these files alone, whatever else is staged."""
    if not (folder / ".git").exists():
        _git(folder, "init")
    identity = (
        {} if _git(folder, "var", "GIT_COMMITTER_IDENT", check=False) else PLACEHOLDER_IDENTITY
    )
    options = [word for key, value in identity.items() for word in ("-c", f"{key}={value}")]
    _git(folder, "add", "--force", "--", *places)
    _git(folder, "commit", "--message", "Start a simicl study", "--", *places, options=options)
    for key, value in identity.items():
        _git(folder, "config", key, value)


@contextmanager
def _undone_on_failure(folder: Path, places: Sequence[str]) -> Iterator[None]:
    """`check_free` has made sure that all these names were free."""
    had_folder, had_git = folder.exists(), (folder / ".git").exists()
    try:
        yield
    except BaseException:
        if had_git:
            _git(folder, "rm", "--cached", "-f", "--ignore-unmatch", "--", *places, check=False)
        for path in (folder / name for name in (*CLAIMED, *([] if had_git else [".git"]))):
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                path.unlink()
        if not had_folder:
            with suppress(OSError):
                folder.rmdir()
        raise


def _git(folder: Path, *arguments: str, check: bool = True, options: Sequence[str] = ()) -> str:
    command = ["git", *options, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if check and result.returncode:
        said = (result.stderr + result.stdout).strip() or "a hook refused it."
        raise InputError(f"`git {arguments[0]}` failed in {folder}, which is as it was: {said}")
    return result.stdout
