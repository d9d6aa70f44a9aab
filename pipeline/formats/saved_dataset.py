"""The files with which `datasets`' save_to_disk describes its Arrow shards."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..core.files import files_digest

STATE = "state.json"


def description_files(folder: Path, shards: Sequence[Path]) -> list[Path]:
    folders = dict.fromkeys(shard.parent for shard in shards if shard.suffix.lower() == ".arrow")
    files = [own / name for own in folders for name in (STATE, "dataset_info.json")]
    return [file for file in (*files, folder / "dataset_dict.json") if folders and file.is_file()]


def copy_description(file: Path, copy: Path) -> None:
    """The copy needs its own fingerprint, by which `datasets` finds what it has cached."""
    shutil.copy2(file, copy)
    if file.name == STATE:
        with suppress(ValueError, TypeError):
            state = json.loads(file.read_bytes())
            state["_fingerprint"] = files_digest(copy.parent.glob("*.arrow"))[:16]
            copy.write_text(json.dumps(state, indent=2), encoding="utf-8")
