"""Which device and precision to compute in."""

import ctypes
import os
import platform
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike

from .compute import local_rank


@cache
def best_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(gpu := local_rank() % torch.cuda.device_count())
    return torch.device("cuda", gpu)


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
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # from malloc.h
        for option, size in ((trim_threshold, 2**30), (top_pad, 2**26), (mmap_threshold, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


def reseed(*numbers: int) -> None:
    """Quick enough for every step, which `torch.manual_seed` is not."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if best_device().type == "cuda":
        torch.cuda.manual_seed(seed)


def make_repeatable(seed: int) -> None:
    torch.manual_seed(seed)
    if best_device().type == "cuda":  # the CPU kernels that we use are repeatable as they are
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
