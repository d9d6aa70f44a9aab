"""Load a transformers model whole. By itself, it fills missing weights with random numbers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText, AutoTokenizer
from transformers.utils import logging

from ..core.device_memory import Halving
from ..core.errors import InputError, first_line
from ..core.guest import is_guest
from ..core.hardware import best_device, fastest_dtype
from .store import Arrays

LOADING_ERRORS = (
    OSError,
    ValueError,
    TypeError,
    RuntimeError,
    EOFError,
    ImportError,  # a model may need a further package, which the message names
    MemoryError,
    SafetensorError,
    UnpicklingError,
)


@contextmanager
def reading(checkpoint: object, kind: str) -> Iterator[None]:
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except LOADING_ERRORS as error:
        raise InputError(f"{checkpoint} cannot be loaded ({kind}): {first_line(error)}") from error
    finally:
        if is_guest():
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def load_model(
    model_class: Any,
    folder: Path,
    kind: str,
    dtype: torch.dtype = torch.float32,
    optional: tuple[str, ...] = (),
) -> tuple[Any, set[str]]:
    """The frozen model, and the weights that it lacks, which must start with one of `optional`."""
    with reading(folder, kind):
        # With kernels, transformers would fetch code from the hub and run it, on a GPU.
        model, loading = model_class.from_pretrained(
            folder, dtype=dtype, use_kernels=False, output_loading_info=True
        )
    missing = set(loading["missing_keys"])
    if needed := sorted(key for key in missing if not key.startswith(optional)):
        raise InputError(f"{folder} lacks {len(needed)} of {kind}'s weights: {needed[0]}, ...")
    return Halving("model").attempt(lambda _: model.to(best_device()), 1).eval(), missing


def load_vlm(folder: Path) -> Any:
    dtype = fastest_dtype(best_device())
    return load_model(AutoModelForImageTextToText, folder, "the model", dtype)[0]


def load_tokenizer(folder: Path) -> Any:
    with reading(folder, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    check_tokenizer(tokenizer, folder)
    return tokenizer


def check_tokenizer(tokenizer: Any, folder: Path) -> None:
    """Where its files are missing, transformers makes one that knows no word."""
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"{folder} has no tokenizer files.")


def overflow_of(folder: Path, limit: int) -> Callable[[Sequence[str]], list[bool]]:
    """Whether each caption has more than `limit` tokens."""
    with reading(folder, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(folder)
    return lambda captions: [
        len(own) > limit for own in tokenizer(list(captions), verbose=False).input_ids
    ]


def photo_arrays(pooled: torch.Tensor, patches: torch.Tensor) -> Arrays:
    return {"pooled": pooled.float().cpu().numpy(), "patches": patches.half().cpu().numpy()}
