"""Find a pretrained model's files, and name the model by their content."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download
from huggingface_hub.errors import EntryNotFoundError, HFValidationError

from ..errors import InputError
from ..files import files_digest

WEIGHT_FILES = ["*.safetensors"]
OLDER_WEIGHT_FILES = ["*.bin", "*.pth"]  # used only where there are no safetensors
SETTING_FILES = ["*.json", "*.model", "*.txt"]


def checkpoint_folder(name: str) -> Path:
    """`name` itself if it is a folder, otherwise the download of that Hugging Face model."""
    folder = model_files(name, [*SETTING_FILES, *WEIGHT_FILES])
    return folder if _matching(folder, WEIGHT_FILES) else model_files(name, OLDER_WEIGHT_FILES)


def model_files(name: str, patterns: list[str]) -> Path:
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        commit = _served_commit(name)
        return Path(
            snapshot_download(name, revision=commit, allow_patterns=patterns, ignore_patterns="*/*")
        )
    except (OSError, HFValidationError) as error:
        raise InputError(
            f"The model {name!r} is not a folder and could not be downloaded: {first_line(error)}"
        ) from error


def checkpoint_digest(folder: Path) -> str:
    """Covers the weights, the preprocessing and the tokenizer, wherever the folder lies."""
    weights = _matching(folder, WEIGHT_FILES) or _matching(folder, OLDER_WEIGHT_FILES)
    return files_digest([*weights, *_matching(folder, SETTING_FILES)])


def settings_digest(folder: Path) -> str:
    return files_digest(_matching(folder, SETTING_FILES))


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _served_commit(name: str) -> str | None:
    """Asked of a file, as transformers does: a mirror's index can name a commit that it lacks."""
    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except EntryNotFoundError:  # open_clip's repositories have none
        return None


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern)]
