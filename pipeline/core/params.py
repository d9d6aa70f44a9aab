"""Read a workspace's params.yaml, with this machine's folders from params.local.yaml."""

import copy
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from .errors import InputError, bullet_list
from .progress import tell
from .settings import Settings

PARAMS_FILE = "params.yaml"
LOCAL_FILE = "params.local.yaml"  # which git ignores

Section = TypeVar("Section")


class LocalPaths(Settings):
    root: str | None = None
    file: str | None = None
    regions: str | None = None


class LocalParams(Settings):
    datasets: dict[str, LocalPaths]


def main_workspace(workspace: Path = Path()) -> Path:
    """A queued experiment runs in a copy that lacks ignored files, and is deleted afterwards."""
    return Path(os.environ.get("DVC_ROOT", "")) if workspace == Path() else workspace


def read_yaml(path: Path) -> Any:
    return copy.deepcopy(_parsed(path, path.read_bytes()))


@lru_cache(4)
def _parsed(path: Path, content: bytes) -> Any:
    """A stage asks a dozen times. `content` only tells when the file has changed."""
    try:
        return YAML(typ="safe", pure=True).load(path)  # DVC's parser, to which 3e-4 is a number
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def read_params(workspace: Path = Path(), announce: bool = False) -> Any:
    """A local path fills a key that is unset, or that names a path which this machine lacks."""
    values = read_yaml(workspace / PARAMS_FILE)
    if not (file := main_workspace(workspace) / LOCAL_FILE).is_file():
        return values
    local = section(read_yaml(file) or {"datasets": {}}, LocalParams, file=LOCAL_FILE)
    entries = section(values, dict[str, dict[str, Any]], "datasets")
    for name in local.datasets.keys() & entries.keys():
        entry = entries[name]
        for key, path in local.datasets[name].model_dump(exclude_none=True).items():
            base = workspace if key == "root" else workspace / _path(entry.get("root"))
            if entry.get(key) and (base / _path(entry[key])).exists():
                continue
            if entry.get(key) and announce:
                tell(f"datasets.{name}.{key}: {entry[key]} is not here, so {LOCAL_FILE} decides.")
            entry[key] = path
    return values | {"datasets": entries}


def dataset_root(name: str, workspace: Path = Path()) -> Path:
    entry = section(read_params(workspace), dict[str, Any], "datasets", name)
    return existing_root(name, entry.get("root"), workspace)


def existing_root(name: str, root: str | None, workspace: Path = Path()) -> Path:
    advice = f"Write this machine's into {LOCAL_FILE}:\n  datasets:\n    {name}:\n      root: PATH"
    if not root:
        raise InputError(f"datasets.{name}.root is not set. {advice}")
    if not (folder := workspace / _path(root)).is_dir():
        hint = "" if folder.is_absolute() else " A queued experiment needs an absolute path."
        raise InputError(f"datasets.{name}.root: there is no folder {root}.{hint} {advice}")
    return folder


def section(values: Any, kind: type[Section], *keys: str, file: str = PARAMS_FILE) -> Section:
    """The part of `values` under `keys`, validated as `kind`."""
    for depth, key in enumerate(keys, start=1):
        if not isinstance(values, dict) or key not in values:
            raise InputError(f"{file}: {'.'.join(keys[:depth])} is missing.")
        values = values[key]
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            place = ".".join(map(str, (*keys, *problem["loc"])))
            cause = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                cause += f", not {problem['input']!r}"
            problems.append(f"{place}: {cause}" if place else cause)
        raise InputError(f"{file} is not valid:{bullet_list(problems)}") from error


def _path(value: object) -> Path:
    return Path(str(value or "")).expanduser()
