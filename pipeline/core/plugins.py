"""The user's own scorers and pacing rules: the Python files in a workspace's plugins/ folder."""

import ast
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from .errors import InputError

PLUGINS = Path("plugins")
SCORER, PACING = "scorer", "pacing rule"

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Plugin:
    kind: str  # SCORER or PACING
    name: str
    function: Callable[..., Any]
    source: Path  # the file and line of its decorator
    line: int
    file: Path = Path()  # the file to load for it, which is or imports `source`

    def __str__(self) -> str:
        return f"The {self.kind} {self.name!r} ({self.file.as_posix()})"

    def __call__(self, *arguments: Any) -> Any:
        with _own_traceback(f"{self} failed."):
            return self.function(*arguments)


Plugins = dict[tuple[str, str], Plugin]  # by kind and name
_registered: list[Plugin] = []  # by the file that is being loaded


def scorer(name: str) -> Callable[[Function], Function]:
    """Registers `function(pairs)`, which returns a number for each training pair. Low is easy.

    `pairs` is a DataFrame with `row`, `image`, `caption` and `path`.
    """
    return _registering(SCORER, name)


def pacing(name: str) -> Callable[[Function], Function]:
    """Registers `function(time, first)`, which returns the share of the pairs that is in training.

    `time` rises from 0 to 1 over `steps`, and `first` is 1 / L. The share must rise to 1.
    """
    return _registering(PACING, name)


def _registering(kind: str, name: object) -> Callable[[Function], Function]:
    if not isinstance(name, str) or not name:
        raise TypeError(f'A {kind} needs a name, as in @{kind.split()[0]}("mine").')
    caller = inspect.stack(0)[2]

    def register(function: Function) -> Function:
        _registered.append(Plugin(kind, name, function, Path(caller.filename), caller.lineno))
        return function

    return register


def plugin_files(folder: Path = PLUGINS) -> list[Path]:
    return sorted(folder.glob("[!.]*.py"))


def load_plugins(files: Iterable[Path]) -> Plugins:
    """Runs the files. Each may import the others, and any installed package."""
    found: Plugins = {}
    for file in files:
        for plugin in _run(file):
            first = found.setdefault((plugin.kind, plugin.name), plugin)
            is_imported_again = first.file != file and first.line == plugin.line
            if first is not plugin and not (is_imported_again and first.source == plugin.source):
                raise InputError(
                    f"The {plugin.kind} {plugin.name!r} is registered twice: in {first.file}, "
                    f"line {first.line}, and in {file}, line {plugin.line}."
                )
            if plugin.source == file.absolute():
                found[plugin.kind, plugin.name] = plugin
    return found


def _run(file: Path) -> list[Plugin]:
    if (folder := str(file.parent.absolute())) not in sys.path:
        sys.path.append(folder)  # last, so that a plug-in named random.py hides nothing
    module = sys.modules[f"simicl_plugin_{file.stem}"] = ModuleType(f"simicl_plugin_{file.stem}")
    module.__file__ = str(file.absolute())
    _registered.clear()
    # From the source, since Python's cached bytecode can miss an edit within the same second.
    with _own_traceback(f"{file} cannot be loaded."):
        exec(compile(file.read_bytes(), module.__file__, "exec"), vars(module))
    return [replace(plugin, file=file) for plugin in _registered]


@contextmanager
def _own_traceback(message: str) -> Iterator[None]:
    """Any failure becomes an error that shows the user's code, without simicl's frames above it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        lines = traceback.format_exception(type(error), error, frames)
        raise InputError(f"{message}\n{''.join(lines).rstrip()}") from error


def files_behind(plugin: Plugin) -> list[Path]:
    """What can change its result: its file, those beside it that it imports, and any data there."""
    folder, code = plugin.file.parent, [plugin.file]
    neighbours = {file.stem: file for file in plugin_files(folder)}
    for file in code:  # which grows
        code += [neighbours[n] for n in _imports(file) & {*neighbours} if neighbours[n] not in code]
    others = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and file not in neighbours.values()
        and not any(
            part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts
        )
    ]
    return sorted([*code, *others])


def _imports(file: Path) -> set[str]:
    names: list[str] = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names += [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
    return {part for name in names for part in name.split(".")}
