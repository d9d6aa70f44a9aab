"""What a study's pretrained models are: a commit for a name on the hub, a hash for a folder."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import DigestCache, read_record, text_digest, write_record
from ..core.params import main_workspace
from ..encoders.checkpoints import current_commit, hub_name, possible_paths

PINS_FILE = "models.json"  # which git tracks


def read_pins(folder: Path) -> dict[str, str]:
    file = folder / PINS_FILE
    return dict(read_record(file).get("commits", {})) if file.is_file() else {}


def write_pins(folder: Path, commits: dict[str, str]) -> None:
    write_record(folder / PINS_FILE, {"commits": dict(sorted(commits.items()))})


class Pins:
    """The hub is asked about a name once. From then on, the workspace's file answers."""

    def __init__(self, digests: DigestCache) -> None:
        self._digests = digests
        self._commits: dict[str, str | None] = {**read_pins(main_workspace()), **read_pins(Path())}

    def of(self, names: Iterable[str], fallbacks: Iterable[str] = ()) -> dict[str, Any]:
        """Their part of a stage's record. `fallbacks` are seldom loaded, so may be out of reach."""
        names, fallbacks = list(names), list(fallbacks)
        commits = {name: self._commit(name) for name in map(hub_name, names) if name}
        for name in fallbacks:
            with suppress(InputError):
                commits |= {own: self._commit(own) for own in [hub_name(name)] if own}
        paths = [Path(p).expanduser() for name in names + fallbacks for p in possible_paths(name)]
        files = [f for path in paths for f in (path, *sorted(path.glob("*"))) if f.is_file()]
        return {
            "commits": {name: commit for name, commit in commits.items() if commit},
            "model_files": text_digest(" ".join(self._digests.of(files))),
        }

    def _commit(self, name: str) -> str | None:
        if name not in self._commits:
            self._commits[name] = current_commit(name)
        return self._commits[name]

    def save(self) -> None:
        write_pins(Path(), {name: commit for name, commit in self._commits.items() if commit})
