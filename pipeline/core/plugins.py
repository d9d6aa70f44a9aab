"""The user's own scorers, pacing rules and metrics: the Python files in a workspace's plugins/."""

import ast
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from .errors import InputError

PLUGINS = Path("plugins")
SCORER, PACING, METRIC = "scorer", "pacing rule", "metric"
_IMPORTS_BY_TEXT = {"importlib", "pkgutil", "runpy", "__import__", "exec"}

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Plugin:
    kind: str  # SCORER, PACING or METRIC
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


def metric(name: str) -> Callable[[Function], Function]:
    """Registers `function(photos)`, which returns a number for each test photo. High is good.

    `photos` is a DataFrame with `image`, `path`, `caption` (the written one), `references` and
    the caption file's own columns.
    """
    return _registering(METRIC, name)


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
    """What can change its result: the user's code that it imports, however indirectly, and all in
    its folder but the other plug-ins."""
    folder = plugin.file.parent
    neighbours, present = plugin_files(folder), [*_files_under(folder, [folder.resolve()])]
    own_paths = (Path(entry).resolve() for entry in sys.path)
    roots = [folder, folder.parent] + [
        Path(os.path.relpath(path))  # which is the same on a colleague's machine
        for path in own_paths
        if path.is_relative_to(folder.parent.resolve())
        and not path.is_relative_to(Path(sys.prefix).resolve())
    ]
    code = [plugin.file]
    for file in code:  # which grows
        names = _names_in(file)
        beside = [*file.parents[:-1], Path(os.path.relpath(file.resolve().parent))]
        reached = [own for root in (*roots, *beside) for own in _modules(root, names)]
        if names & _IMPORTS_BY_TEXT:  # so it may reach any
            reached += [own for own in present if own.suffix == ".py"]
        for own in reached:
            if not any(map(own.samefile, code)):
                code.append(own)
    return sorted({*code, *(file for file in present if file not in neighbours)})


def _files_under(folder: Path, above: list[Path]) -> Iterator[Path]:
    """Also behind links, unless one leads back up."""
    for path in sorted(folder.glob("[!.]*")):
        leads_up = path.is_dir() and any(own.is_relative_to(path.resolve()) for own in above)
        if path.is_file():
            yield path
        elif path.is_dir() and not leads_up and path.name != "__pycache__":
            yield from _files_under(path, [*above, path.resolve()])


def _modules(folder: Path, names: set[str]) -> Iterator[Path]:
    """Those that an import of such names can load from there."""
    for name in sorted(names - {"simicl"}):
        for file in (folder / f"{name}.py", folder / name / "__init__.py"):
            if file.is_file():
                yield file
        if (folder / name).is_dir():
            yield from _modules(folder / name, names - {name})


def _names_in(file: Path) -> set[str]:
    """The parts of what it imports, and any of _IMPORTS_BY_TEXT that it uses."""
    names: list[str] = []
    with suppress(SyntaxError, ValueError):  # Python itself says so, if the file is ever run
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names += [getattr(node, "module", None) or "", *(own.name for own in node.names)]
            elif isinstance(node, ast.Name) and node.id in _IMPORTS_BY_TEXT:
                names.append(node.id)
    return {part for name in names for part in name.split(".") if part.isidentifier()}
