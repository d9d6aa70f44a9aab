"""A model's weights as a safetensors file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from ..core.errors import InputError
from ..core.files import FORMAT_VERSION, VERSION_KEY, write_bytes

WEIGHTS_FILE = "model.safetensors"


def save_weights(model: nn.Module, folder: Path) -> None:
    # cuDNN keeps a GRU's weights in one buffer, which safetensors refuses.
    weights = {name: weight.clone() for name, weight in model.state_dict().items()}
    write_bytes(folder / WEIGHTS_FILE, save(weights, {VERSION_KEY: str(FORMAT_VERSION)}))


def load_weights(model: nn.Module, folder: Path) -> None:
    try:
        model.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{folder / WEIGHTS_FILE} is not this model's whole weights: {cause}"
        ) from error
