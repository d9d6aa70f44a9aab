"""Which device and precision to compute in."""

import ctypes
import os
import platform
import re
from collections.abc import Mapping
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike

from .errors import InputError
from .guest import is_guest
from .processes import local_rank
from .progress import tell

DEVICE_VARIABLE = "SIMICL_DEVICE"


@cache
def best_device() -> torch.device:
    """The one that SIMICL_DEVICE names, or else this process's GPU if PyTorch can use it."""
    named = os.environ.get(DEVICE_VARIABLE, "").strip().lower()
    if not re.fullmatch(r"|cpu|cuda(:\d+)?", named):
        raise InputError(f"{DEVICE_VARIABLE} is {named!r}. It may be cpu, cuda, or such as cuda:1.")
    gpus = torch.cuda.device_count() if named != "cpu" and torch.cuda.is_available() else 0
    if not gpus and not named.startswith("cuda"):
        return torch.device("cpu")
    gpu = int(named.partition(":")[2] or local_rank() % max(gpus, 1))
    if gpu >= gpus:
        raise InputError(f"{DEVICE_VARIABLE} is {named}, but PyTorch finds {gpus} GPU(s).")
    if not named and _is_too_old(gpu):
        tell(
            f"Warning: this PyTorch has no code for the {torch.cuda.get_device_name(gpu)}, so the "
            "CPU is used. Install a build of PyTorch that supports the card."
        )
        return torch.device("cpu")
    if not is_guest():
        torch.cuda.set_device(gpu)
        torch.backends.cudnn.allow_tf32 = False  # cuDNN's default, which rounds fp32 as fp16 does
    return torch.device("cuda", gpu)


def _is_too_old(gpu: int) -> bool:
    built_for = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    major, minor = torch.cuda.get_device_capability(gpu)
    return 10 * major + minor < min(map(int, built_for), default=0)


def to_device(array: ArrayLike, device: torch.device) -> torch.Tensor:
    """Through pinned memory, since any other copy waits for the GPU to finish its work."""
    tensor = torch.as_tensor(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


@cache
def has_native_bf16(device: torch.device) -> bool:
    """Whether bf16 is in the hardware. Emulated, it is a hundred times slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))


def fastest_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_native_bf16(device) else torch.float32


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bf16(device))


def keep_freed_memory() -> None:
    """Stop glibc from handing each freed tensor to the kernel and faulting it in again."""
    if platform.libc_ver()[0] == "glibc" and not is_guest():
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def reseed(*numbers: int) -> None:
    """Quick enough for every step, which `torch.manual_seed` is not."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if best_device().type == "cuda":
        torch.cuda.manual_seed(seed)


def random_state() -> dict[str, torch.Tensor]:
    on_gpu = {"cuda": torch.cuda.get_rng_state()} if best_device().type == "cuda" else {}
    return {"cpu": torch.get_rng_state(), **on_gpu}


def set_random_state(state: Mapping[str, torch.Tensor]) -> None:
    torch.set_rng_state(state["cpu"])
    if "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"])


def make_repeatable(seed: int) -> None:
    torch.manual_seed(seed)
    if best_device().type == "cuda":  # the CPU kernels that we use are repeatable as they are
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)  # with warn_only, attention would stay random
