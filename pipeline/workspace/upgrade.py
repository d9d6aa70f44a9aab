"""Bring a workspace up to the installed release. What the user edited is never deleted."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from .. import __version__
from ..core.errors import InputError
from ..core.files import read_record, write_bytes, write_text
from ..core.params import PARAMS_FILE
from ..core.workspace_paths import FEATURES
from ..encoders.cached import COMMIT_KEY
from ..encoders.checkpoints import possible_paths
from ..encoders.features import RECIPE_FILE, TOKEN_RECIPE_FILE
from .new_parameters import with_new_parameters
from .pins import PINS_FILE, write_pins
from .release import IGNORE_FILES, MANIFEST, TOP, content_digest, release_files, write_manifest

FIRST_RELEASE = Path(__file__).with_name("manifest-0.1.0.json")  # which wrote no manifest
COPIED_SOURCE = ("pipeline", "stages")  # in the workspaces of simicl 0.1 and 0.2
BACKUPS = Path("data/before-upgrade")
PIPELINE = "dvc.yaml"
# An output of 0.1 and 0.2, in a folder that a stage depends on. A colleague would lack it.
OLD_OUTPUT = "data/models/vanilla/teaching.json"


@dataclass(frozen=True)
class Upgrade:
    release: str  # that the workspace had
    changed_files: int
    new_parameters: list[str]
    kept: list[str]  # edited files, which stay as they are
    no_longer_run: list[str]  # what the user edited or added in a copy of simicl's source
    backup: Path | None  # of an edited dvc.yaml


def upgrade_workspace(folder: Path, force: bool) -> Upgrade:
    """Nothing is written until all checks have passed. A stopped upgrade can be run again."""
    (release, recorded), files = _manifest(folder), release_files()
    new = {place: content_digest(source) for place, source in files.items()}
    places = [place for place in sorted(recorded | new) if recorded.get(place) != new.get(place)]
    held = {place: content_digest(folder / place) for place in places if (folder / place).is_file()}
    outdated = [place for place in places if held.get(place) != new.get(place)]
    edited = [place for place in outdated if held.get(place) not in (None, recorded.get(place))]
    if PIPELINE in edited and not force:
        raise InputError(
            f"Nothing was changed, since you have edited {PIPELINE}, which the upgrade must "
            f"replace. To keep a copy in {BACKUPS} and go on, add --force."
        )
    params, added = with_new_parameters(folder / PARAMS_FILE)

    backup = None
    if PIPELINE in edited:
        backup = folder / BACKUPS / time.strftime("%Y-%m-%d-%H%M%S") / PIPELINE
        write_bytes(backup, (folder / PIPELINE).read_bytes())
        edited.remove(PIPELINE)
    changed = [place for place in outdated if place not in edited]
    for place in changed:
        if place in files:
            write_bytes(folder / place, files[place].read_bytes())
        else:
            _remove(folder / place)
    for place in IGNORE_FILES:
        _add_missing_lines(folder / place, TOP / place)
    if added:
        write_text(folder / PARAMS_FILE, params)
    (folder / OLD_OUTPUT).unlink(missing_ok=True)
    _pin_what_was_used(folder)
    write_manifest(folder)
    had_source = any(place.startswith(COPIED_SOURCE) for place in recorded)
    kept = [place for place in edited if not place.startswith(COPIED_SOURCE)]
    return Upgrade(
        release, len(changed), added, kept, _source_left(folder) if had_source else [], backup
    )


def _manifest(folder: Path) -> tuple[str, dict[str, str]]:
    """The workspace's release, and the hash of each file as that release wrote it."""
    has_manifest = (folder / MANIFEST).is_file()
    needed = (PARAMS_FILE, PIPELINE, *(() if has_manifest else ("stages",)))
    if not all((folder / name).exists() for name in needed):
        raise InputError(f"{folder.resolve()} is no simicl workspace. `simicl init` makes one.")
    if (folder / "pipeline/workspace").is_dir() and not has_manifest:
        raise InputError(f"{folder.resolve()} is the source of simicl itself, which git updates.")
    manifest = read_record(folder / MANIFEST if has_manifest else FIRST_RELEASE)
    if Version(manifest["version"]) > Version(__version__):
        raise InputError(
            f"The workspace is of simicl {manifest['version']}, and the installed "
            f"{__version__} is older. Install the newer one."
        )
    is_ours = re.compile(r"dvc\.yaml|(pipeline|stages|recipes|plugins)(/\w[\w.-]*)+").fullmatch
    return manifest["version"], {p: own for p, own in manifest["files"].items() if is_ours(p)}


def _remove(file: Path) -> None:
    """With the folders above it in which only Python's caches are left."""
    file.unlink()
    folder = file.parent
    while {child.name for child in folder.iterdir()} <= {"__pycache__"}:
        shutil.rmtree(folder)
        folder = folder.parent


def _source_left(folder: Path) -> list[str]:
    files = (file for name in COPIED_SOURCE for file in (folder / name).rglob("*"))
    left = (file for file in files if file.is_file() and "__pycache__" not in file.parts)
    return sorted(file.relative_to(folder).as_posix() for file in left)


def _pin_what_was_used(folder: Path) -> None:
    """The hub may have moved on, and other weights would have to embed every photo again."""
    files = [folder / FEATURES / name for name in (RECIPE_FILE, TOKEN_RECIPE_FILE)]
    recipes = [read_record(file) for file in files if file.is_file()]
    used = {possible_paths(r["encoder"])[0]: r[COMMIT_KEY] for r in recipes if COMMIT_KEY in r}
    if used and not (folder / PINS_FILE).exists():
        write_pins(folder, used)


def _add_missing_lines(file: Path, template: Path) -> None:
    text = file.read_bytes() if file.is_file() else b""
    if missing := [
        line for line in template.read_bytes().splitlines() if line not in text.splitlines()
    ]:
        write_bytes(file, b"\n".join([*text.splitlines(), *missing, b""]))
