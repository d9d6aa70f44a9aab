"""Which device and precision to compute in."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike

from .device_memory import batch_size_for
from .errors import InputError, first_line
from .guest import is_guest
from .processes import local_rank, rank, world_size
from .progress import tell

DEVICE_VARIABLE = "SIMICL_DEVICE"
CPU = torch.device("cpu")
Choice = tuple[torch.device, str]  # and why a GPU was passed over, if one was


def named_device() -> str:
    named = os.environ.get(DEVICE_VARIABLE, "").strip().lower()
    if not re.fullmatch(r"|cpu|mps|cuda(:\d+)?", named):
        raise InputError(
            f"{DEVICE_VARIABLE} is {named!r}. It may be cpu, mps, cuda, or such as cuda:1."
        )
    return named


@cache
def best_device() -> torch.device:
    """The one that SIMICL_DEVICE names, or else this process's GPU if PyTorch can use it.

    It tells the user, so call it only where there is something to compute.
    """
    named = named_device()
    if named == "cpu":
        device, why = CPU, f"{DEVICE_VARIABLE} is cpu"
    elif named == "mps" or (not named and torch.backends.mps.is_built()):
        device, why = _apple_gpu(named)
    else:
        device, why = _cuda_gpu(named)
    if device.type == "cuda" and not is_guest():
        torch.cuda.set_device(device)
        torch.backends.cudnn.allow_tf32 = False  # cuDNN's default, which rounds fp32 as fp16 does
    if rank() == 0:
        tell(f"Computing on {described(device)}{f', since {why}' if why else ''}.")
    return device


def described(device: torch.device) -> str:
    if device.type == "cuda":
        name = f"{device} ({torch.cuda.get_device_name(device)})"
    else:
        name = "Apple's GPU (mps)" if device.type == "mps" else "the CPU"
    return f"{name} in {'bf16 wherever that suffices' if has_native_bf16(device) else 'fp32'}"


def _apple_gpu(named: str) -> Choice:
    if not torch.backends.mps.is_available():
        why = "PyTorch finds no Apple GPU (it needs Apple silicon and a recent macOS)"
    elif world_size() > 1:
        why = "several processes cannot share Apple's GPU (set compute.processes to 1)"
    else:
        return torch.device("mps"), ""
    if named:
        raise InputError(f"{DEVICE_VARIABLE} is mps, but {why}.")
    return CPU, why


def _cuda_gpu(named: str) -> Choice:
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    first = named.partition(":")[2]  # further processes take the GPUs after it
    gpu = int(first) + local_rank() if first else local_rank() % max(gpus, 1)
    if gpu >= gpus:
        why = "" if gpus else _why_no_cuda()
        if named:
            further = f", and process {local_rank() + 1} needs cuda:{gpu}" if local_rank() else ""
            why = why or f"PyTorch finds {gpus} GPU(s){further}"
            raise InputError(f"{DEVICE_VARIABLE} is {named}, but {why}.")
        return CPU, why
    if not named and _is_too_old(gpu):
        name = torch.cuda.get_device_name(gpu)
        return CPU, f"this PyTorch has no code for the {name} (install a build that supports it)"
    return torch.device("cuda", gpu), ""


def _why_no_cuda() -> str:
    """Empty where the machine has no NVIDIA card."""
    if not (card := _nvidia_card()):
        return ""
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return f"this PyTorch is built without CUDA (install one with it to use the {card})"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES hides the {card}"
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except RuntimeError as error:  # such as that the driver is too old
        return f"PyTorch cannot use the {card}: {first_line(error).partition('. ')[0].rstrip('.')}"
    return f"PyTorch does not find the {card}"


def _nvidia_card() -> str:
    """Its name, from the driver's own tool, which answers whatever PyTorch is installed."""
    if not (tool := shutil.which("nvidia-smi")):
        return ""
    query = [tool, "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.check_output(query, text=True, timeout=10, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.SubprocessError):
        return ""
    return names.strip().partition("\n")[0]


def _is_too_old(gpu: int) -> bool:
    built_for = re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    major, minor = torch.cuda.get_device_capability(gpu)
    return 10 * major + minor < min(map(int, built_for), default=0)


def to_device(array: ArrayLike, device: torch.device) -> torch.Tensor:
    """To CUDA through pinned memory, since any other copy waits for the GPU to finish its work."""
    tensor = torch.as_tensor(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)  # mps must block, or it may read the tensor after it is freed


def at_once(on_cpu: int, on_gpu: int) -> int:
    """A batch's size on this process's device. `on_gpu` is for a GPU of the usual memory."""
    return on_cpu if best_device() == CPU else batch_size_for(best_device(), on_gpu)


@cache
def has_native_bf16(device: torch.device) -> bool:
    """Whether bf16 is in the hardware. Emulated, it is a hundred times slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":  # PyTorch does not say which of Apple's GPUs only emulate it
        return False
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
    if (device := best_device()) != CPU:
        torch.get_device_module(device).manual_seed(seed)


def random_state() -> dict[str, torch.Tensor]:
    state = {"cpu": torch.get_rng_state()}
    if (device := best_device()) != CPU:
        state[device.type] = torch.get_device_module(device).get_rng_state()
    return state


def set_random_state(state: Mapping[str, torch.Tensor]) -> None:
    torch.set_rng_state(state["cpu"])
    for kind in state.keys() - {"cpu"}:
        torch.get_device_module(kind).set_rng_state(state[kind])


def make_repeatable(seed: int) -> None:
    torch.manual_seed(seed)
    # The CPU's kernels that we use are repeatable as they are, and mps lacks some repeatable ones.
    if best_device().type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)  # with warn_only, attention would stay random
