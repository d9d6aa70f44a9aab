"""Find a pretrained model's files, and name the model by their content."""

import hashlib
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError

from ..errors import InputError
from ..files import file_digest

MODEL_FILES = ["*.json", "*.safetensors", "*.model", "*.txt"]


def checkpoint_folder(name: str) -> Path:
    """`name` itself if it is a folder, otherwise the download of that Hugging Face model."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        return Path(snapshot_download(name, allow_patterns=MODEL_FILES))
    except (OSError, HFValidationError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(
            f"The model {name!r} is not a folder and could not be downloaded: {reason}"
        ) from error


def checkpoint_digest(folder: Path) -> str:
    """Covers the weights, the preprocessing and the tokenizer, wherever the folder lies."""
    files = sorted(file for pattern in MODEL_FILES for file in folder.glob(pattern))
    listing = "".join(f"{file.name} {file_digest(file)}\n" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()
