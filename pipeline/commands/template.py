"""Copy the pipeline into a new workspace, where DVC tracks its code and users can edit it."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..errors import InputError, bullet_list

LIBRARY = Path(__file__).parents[1]
# A wheel carries the project's top level inside the package. A checkout has it around it.
TOP = LIBRARY / "workspace" if (LIBRARY / "workspace").is_dir() else LIBRARY.parent
TOP_FILES = ["dvc.yaml", "params.yaml", ".gitignore", ".dvcignore", "data/.gitignore"]
TOP_FILES += [".dvc/config", ".dvc/.gitignore", "stages/*.py", "recipes/*.txt"]
# `dvc repro` deletes and rewrites what lies in data/ and metrics/.
CLAIMED = ["dvc.yaml", "dvc.lock", "params.yaml", ".gitignore", ".dvcignore", ".dvc"]
CLAIMED += ["pipeline", "stages", "recipes", "data", "metrics"]

OWN_DATASET = "own"
FEW_PAIRS = 5000  # below this, six occurrences would leave too many words unknown


def template_files() -> dict[Path, Path]:
    """Each file's place in a workspace, with its source."""
    files = {file.relative_to(TOP): file for pattern in TOP_FILES for file in TOP.glob(pattern)}
    for file in LIBRARY.rglob("*"):
        if file.suffix in (".py", ".json", ".html") and not file.is_relative_to(
            LIBRARY / "workspace"
        ):
            files["pipeline" / file.relative_to(LIBRARY)] = file
    return files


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


def create_workspace(folder: Path, dataset: dict[str, Any] | None, training_pairs: int) -> None:
    files = template_files()
    for place, source in files.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / place)
    if dataset:
        yaml = YAML()
        yaml.width = 4096
        yaml.representer.add_representer(
            type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
        )
        params = yaml.load(folder / "params.yaml")
        params["dataset"] = OWN_DATASET
        params["datasets"].insert(0, OWN_DATASET, dataset)
        if training_pairs < FEW_PAIRS:
            params["vocabulary"]["min_count"] = 2
        yaml.dump(params, folder / "params.yaml")

    # `dvc exp run` needs a commit. It holds these files alone, whatever else is staged.
    tops = sorted({place.parts[0] for place in files})
    if not (folder / ".git").exists():
        _git(folder, "init")
    if _git(folder, "var", "GIT_COMMITTER_IDENT", check=False).returncode:
        _git(folder, "config", "user.name", "simicl")
        _git(folder, "config", "user.email", "simicl@example.invalid")
    _git(folder, "add", "--", *tops)
    _git(folder, "commit", "--message", "Start a simicl study", "--", *tops)


def _git(folder: Path, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if check and result.returncode:
        raise InputError(f"`git {arguments[0]}` failed in {folder}: {result.stderr.strip()}")
    return result
