"""The files that a release puts into a workspace, and the manifest that records them there."""

import hashlib
from pathlib import Path

from packaging.version import Version

from .. import __version__
from ..core.errors import InputError
from ..core.files import file_digest, read_record, write_record

LIBRARY = Path(__file__).parents[1]
# A wheel carries the project's top level inside the package. A checkout has it around it.
IS_CHECKOUT = not (LIBRARY / "template").is_dir()
TOP = LIBRARY.parent if IS_CHECKOUT else LIBRARY / "template"
RELEASES_OWN = ["dvc.yaml", "recipes/*.txt", "plugins/example.py"]  # which an upgrade renews
IGNORE_FILES = [".gitignore", ".dvcignore", "data/.gitignore", ".dvc/.gitignore"]
USERS_OWN = ["params.yaml", ".dvc/config", *IGNORE_FILES]
MANIFEST = "simicl.json"
TEXT_SUFFIXES = (".py", ".yaml", ".txt", ".json", ".html", ".js", ".csv")


def release_files() -> dict[str, Path]:
    """Each file's place in a workspace, with its source."""
    files = sorted(file for pattern in RELEASES_OWN for file in TOP.glob(pattern))
    return {file.relative_to(TOP).as_posix(): file for file in files}


def template_files() -> dict[str, Path]:
    return release_files() | {place: TOP / place for place in USERS_OWN}


def content_digest(file: Path) -> str:
    """Of a text file, whatever line endings git gave it."""
    if file.suffix not in TEXT_SUFFIXES:
        return file_digest(file)[:32]
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:32]


def write_manifest(folder: Path) -> None:
    digests = {place: content_digest(source) for place, source in release_files().items()}
    write_record(folder / MANIFEST, {"version": __version__, "files": digests})


def check_release(folder: Path) -> None:
    """A dvc.yaml fits the stages of its own release alone. simicl's checkout has no manifest."""
    if not (folder / MANIFEST).is_file():
        return
    own = read_record(folder / MANIFEST)["version"]
    if Version(own) != Version(__version__):
        upgrade = ", or run `simicl upgrade`" if Version(own) < Version(__version__) else ""
        raise InputError(
            f"This workspace is of simicl {own}, and {__version__} is installed. "
            f"Install simicl {own}{upgrade}."
        )
