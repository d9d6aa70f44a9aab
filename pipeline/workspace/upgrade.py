"""Bring a workspace's copy of the code, and its params.yaml, up to the installed release."""

import json
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version
from ruamel.yaml import YAML

from ..core.errors import InputError, bullet_list
from ..core.files import read_record, write_bytes, write_text
from ..core.params import PARAMS_FILE, read_yaml, section
from .release import (
    IGNORE_FILES,
    MANIFEST,
    TOP,
    code_digest,
    code_files,
    installed_version,
    write_manifest,
)
from .schema import Params

FIRST_RELEASE = Path(__file__).with_name("manifest-0.1.0.json")  # which wrote no manifest
BACKUPS = Path("data/before-upgrade")
COMMENT_COLUMN = 33

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Upgrade:
    version: str
    changed_files: int
    new_parameters: list[str]
    rerun: list[str]  # the stages whose own code changed
    backed_up: list[str]
    backup: Path


def upgrade_workspace(folder: Path, force: bool) -> Upgrade:
    """Nothing is written until all checks have passed. A stopped upgrade can be run again."""
    recorded, files = _recorded_files(folder), code_files()
    new = {place: code_digest(source) for place, source in files.items()}
    places = sorted(recorded.keys() | new.keys())
    held = {place: code_digest(folder / place) for place in places if (folder / place).is_file()}
    changed = [place for place in places if held.get(place) != new.get(place)]
    edited = [place for place in changed if place in held and held[place] != recorded.get(place)]
    if edited and not force:
        raise InputError(
            f"Nothing was changed, since you have edited {len(edited)} file(s) that the upgrade "
            f"would replace. To keep copies of them in {BACKUPS} and go on, add --force."
            + bullet_list(edited, len(edited))
        )
    params, added = with_new_parameters(folder / PARAMS_FILE)
    rerun = _stages_that_read(changed, folder / "dvc.yaml")

    backup = folder / BACKUPS / time.strftime("%Y-%m-%d-%H%M%S")
    for place in edited:
        write_bytes(backup / place, (folder / place).read_bytes())
    for place in changed:
        if place in files:
            write_bytes(folder / place, files[place].read_bytes())
        else:
            _remove(folder / place)
    for place in IGNORE_FILES:
        _add_missing_lines(folder / place, TOP / place)
    if added:
        write_text(folder / PARAMS_FILE, params)
    write_manifest(folder)
    return Upgrade(installed_version(), len(changed), added, rerun, edited, backup)


def _recorded_files(folder: Path) -> dict[str, str]:
    if not all(
        (folder / name).exists() for name in (PARAMS_FILE, "dvc.yaml", "pipeline", "stages")
    ):
        raise InputError(f"{folder.resolve()} is no simicl workspace. `simicl init` makes one.")
    if folder.resolve() == TOP.resolve():
        raise InputError(f"{folder.resolve()} is the source of simicl itself, which git updates.")
    manifest = read_record(folder / MANIFEST if (folder / MANIFEST).is_file() else FIRST_RELEASE)
    if Version(manifest["version"]) > Version(installed_version()):
        raise InputError(
            f"The workspace is of simicl {manifest['version']}, and the installed "
            f"{installed_version()} is older. Install the newer one."
        )
    is_code = re.compile(r"dvc\.yaml|(pipeline|stages|recipes)(/\w[\w.-]*)+").fullmatch
    return {place: digest for place, digest in manifest["files"].items() if is_code(place)}


def _remove(file: Path) -> None:
    """With its folder, if only Python's caches are left there."""
    file.unlink()
    if {child.name for child in file.parent.iterdir()} <= {"__pycache__"}:
        shutil.rmtree(file.parent)


def _add_missing_lines(file: Path, template: Path) -> None:
    text = file.read_bytes() if file.is_file() else b""
    if missing := [
        line for line in template.read_bytes().splitlines() if line not in text.splitlines()
    ]:
        write_bytes(file, b"\n".join([*text.splitlines(), *missing, b""]))


def _stages_that_read(changed: list[str], old_pipeline: Path) -> list[str]:
    before, stages = (
        read_yaml(old_pipeline).get("stages", {}),
        read_yaml(TOP / "dvc.yaml")["stages"],
    )
    return [
        name
        for name, stage in stages.items()
        if stage != before.get(name)
        or any(
            Path(place).is_relative_to(dependency)
            for place in changed
            for dependency in stage.get("do", stage).get("deps", [])
        )
    ]


def with_new_parameters(file: Path) -> tuple[str, list[str]]:
    """The file's text with a line for each parameter that it lacks, and their names.

    Each gets the value that its absence stands for. The user's own lines stay exactly as they are.
    """
    values = section(read_yaml(file), Params).model_dump()
    text = file.read_bytes().decode()
    lines, ending = text.splitlines(keepends=True), "\r\n" if "\r\n" in text else "\n"
    if not lines[-1].endswith("\n"):
        lines[-1] += ending
    template = (TOP / PARAMS_FILE).read_text(encoding="utf-8")
    comments = dict(_comments(YAML().load(template), template.splitlines(), ()))
    gaps = list(_gaps(YAML().load(text), values, (), lines))
    # From the end, so that the places hold. Of two at one place, the deeper must come out first.
    gaps.sort(key=lambda gap: (gap[0], -gap[1]))
    for at, indent, keys, value in reversed(gaps):
        lines[at:at] = [line + ending for line in _lines(keys, value, indent, comments)]
    if section(YAML(typ="safe").load("".join(lines)), Params).model_dump() != values:
        return text, []  # such as with anchors. The absent keys mean the same
    return "".join(lines), [".".join(keys) for _, _, keys, _ in gaps]


def _gaps(
    written: Any, values: Mapping[str, Any], keys: Keys, lines: list[str]
) -> Iterator[tuple[int, int, Keys, Any]]:
    """For each missing parameter: the line that it goes before, its indent, its keys, its value."""
    if written.fa.flow_style() or not written.lc.data:
        return
    end, indent = max(place[:2] for place in written.lc.data.values())
    for number in range(end + 1, len(lines)):
        text = lines[number].lstrip()
        if len(lines[number]) - len(text) >= indent and text:
            end = number
        elif text and not text.startswith("#"):
            break
    for key, value in values.items():
        if key not in written and value is not None:
            yield end + 1, indent, (*keys, key), value
        elif isinstance(value, dict):
            yield from _gaps(written[key], value, (*keys, key), lines)


def _comments(written: Any, lines: list[str], keys: Keys) -> Iterator[tuple[Keys, str]]:
    for key, value in written.items():
        yield (*keys, key), lines[written.lc.key(key)[0]].partition(" # ")[2]
        if isinstance(value, dict):
            yield from _comments(value, lines, (*keys, key))


def _lines(keys: Keys, value: Any, indent: int, comments: Mapping[Keys, str]) -> Iterator[str]:
    is_section = isinstance(value, dict)
    line = f"{' ' * indent}{keys[-1]}:" + ("" if is_section else f" {json.dumps(value)}")
    yield f"{line:{COMMENT_COLUMN - 1}} # {comments[keys]}" if comments.get(keys) else line
    for key, inner in value.items() if is_section else ():
        yield from _lines((*keys, key), inner, indent + 2, comments)
