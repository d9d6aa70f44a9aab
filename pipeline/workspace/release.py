"""The files that a release puts into a workspace, and the manifest that records them there."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from ..core.files import write_record

LIBRARY = Path(__file__).parents[1]
# A wheel carries the project's top level inside the package. A checkout has it around it.
PACKAGED = LIBRARY / "template"
TOP = PACKAGED if PACKAGED.is_dir() else LIBRARY.parent
CODE = ["dvc.yaml", "stages/*.py", "recipes/*.txt"]  # and pipeline/. An upgrade replaces these
IGNORE_FILES = [".gitignore", ".dvcignore", "data/.gitignore", ".dvc/.gitignore"]
USERS_OWN = ["params.yaml", ".dvc/config", *IGNORE_FILES]
MANIFEST = "simicl.json"


def installed_version() -> str:
    return version("simicl")


def code_files() -> dict[str, Path]:
    """Each file's place in a workspace, with its source."""
    files = {file.relative_to(TOP): file for pattern in CODE for file in TOP.glob(pattern)}
    for file in LIBRARY.rglob("*"):
        if file.suffix in (".py", ".json", ".html", ".js") and not file.is_relative_to(PACKAGED):
            files["pipeline" / file.relative_to(LIBRARY)] = file
    return {place.as_posix(): source for place, source in sorted(files.items())}


def template_files() -> dict[str, Path]:
    return code_files() | {place: TOP / place for place in USERS_OWN}


def code_digest(file: Path) -> str:
    """Whatever line endings git gave it."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:32]


def write_manifest(folder: Path) -> None:
    digests = {place: code_digest(source) for place, source in code_files().items()}
    write_record(folder / MANIFEST, {"version": installed_version(), "files": digests})
