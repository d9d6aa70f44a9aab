"""SigLIP's linear layers in 8-bit integers, through oneDNN. The results are close, and not exact.

A few channels of each input are far larger than the rest, and would leave those no resolution. So,
as in SmoothQuant (Xiao et al., 2023), part of each channel's range is moved into the weights. The
ranges are measured once, by `python -m benchmarks.fit_int8`. No result depends on its batch.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ..core.files import write_bytes
from ..core.frozen_linear import USUAL_ROWS
from ..core.hardware import best_device, fastest_dtype
from .checkpoints import checkpoint_digest
from .siglip import Siglip, exact_linear

RANGES_FILE = Path(__file__).with_name("siglip-ranges.safetensors")
MOVED, MOVED_AFTER_GELU = 0.75, 0.5  # the share of a channel's range that goes to the weights
LOWEST_GELU = -0.171
SMALLEST_RANGE = 1e-4


def obstacle(digest: str) -> str | None:
    """Why the checkpoint with this digest cannot run in integers here."""
    with safe_open(RANGES_FILE, "pt") as ranges:
        if ranges.metadata()["checkpoint"] != digest:
            return "it is made for the default encoder alone"
    # Without these instructions the sums overflow, and it is no faster.
    has_vnni = any(map(torch.cpu.get_capabilities().get, ["avx512_vnni", "avx_vnni"]))
    if not has_vnni or best_device().type != "cpu":
        return "it is for a CPU with VNNI"
    is_as_fast = fastest_dtype(best_device()) == torch.bfloat16
    return "this CPU has bf16, with which the exact encoder is as fast" if is_as_fast else None


class _IntegerProduct:
    """`row_sums` and `shift` are the rounded weights' products with ones and with `offset`."""

    def __init__(self, weight: Tensor, offset: Tensor | None = None) -> None:
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / 127
        levels = (weight / self._scales[:, None]).round()
        self.row_sums = levels.sum(1) * self._scales
        self.shift = 0.0 if offset is None else levels @ offset * self._scales
        self._zeros = torch.zeros(len(weight), dtype=torch.int64)
        shape = [USUAL_ROWS, weight.shape[1]]
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), shape)

    def __call__(self, levels: np.ndarray, bias: Tensor, activation: str = "none") -> Tensor:
        output: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(levels), 1.0, 0, self._packed, self._scales, self._zeros, bias),
            *(1.0, 0, torch.float32, activation, [], "tanh" if activation == "gelu" else ""),
        )
        return output


def _smoothing(ranges: Tensor, weight: Tensor, moved: float) -> Tensor:
    largest = weight.abs().amax(0).clamp(min=SMALLEST_RANGE)
    return ranges.pow(moved) / largest.pow(1 - moved)


class BoundedLinear(nn.Module):
    """For inputs that a normalisation keeps within the measured range. It overwrites them."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str, ends: Tensor) -> None:
        super().__init__()
        middle, half = ends.mean(0), ((ends[1] - ends[0]) / 2).clamp(min=SMALLEST_RANGE)
        smoothing = _smoothing(half, weight, MOVED)
        step = smoothing * (half / smoothing).max() / 127
        self._product, self._activation = _IntegerProduct(weight * step), activation
        self._scale, self._offset = 1 / step, 128.5 - middle / step  # the cast rounds down
        self._bias = bias + weight @ middle - 128 * self._product.row_sums

    def forward(self, x: Tensor) -> Tensor:
        scaled = torch.addcmul(self._offset, x, self._scale, out=x).clamp_(0, 255)
        return self._product(scaled.numpy().astype(np.uint8), self._bias, self._activation)


class AfterGeluLinear(nn.Module):
    """A few tokens are far larger here, so each gets a scale of its own. It overwrites them."""

    def __init__(self, weight: Tensor, bias: Tensor, ends: Tensor) -> None:
        super().__init__()
        smoothing = _smoothing(ends[1].clamp(min=0) - LOWEST_GELU, weight, MOVED_AFTER_GELU)
        self._scale, self._offset = 1 / smoothing, -LOWEST_GELU / smoothing
        self._product = _IntegerProduct(weight * smoothing, self._offset)
        self._half_a_level = self._product.row_sums / 2  # the cast rounds down
        self._bias = bias - self._product.shift

    def forward(self, x: Tensor) -> Tensor:
        x = torch.addcmul(self._offset, x, self._scale, out=x)
        step, levels = x.amax(-1, keepdim=True) / 255.5, np.empty(x.shape, np.uint8)
        np.multiply(x.numpy(), (1 / step).numpy(), out=levels, casting="unsafe")
        return self._product(levels, self._half_a_level).mul_(step).add_(self._bias)


def int8_siglip(folder: Path) -> Siglip:
    ranges = load_file(RANGES_FILE)

    def make(name: str, weight: Tensor, bias: Tensor, activation: str) -> nn.Module:
        if name.endswith("contract"):
            return AfterGeluLinear(weight, bias, ranges[name].float())
        return BoundedLinear(weight, bias, activation, ranges[name].float())

    return Siglip(folder, make, torch.float32)


def write_ranges(folder: Path, photos: Sequence[Image], captions: Sequence[str]) -> None:
    """The lowest and the highest value of each channel of each layer's input."""
    ranges: dict[str, Tensor] = {}

    def make(name: str, weight: Tensor, bias: Tensor, activation: str) -> nn.Module:
        def note(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            seen = torch.cat([inputs[0].flatten(0, 1), ranges.get(name, torch.empty(0))])
            ranges[name] = torch.stack(seen.aminmax(dim=0))

        layer = exact_linear(name, weight, bias, activation)
        layer.register_forward_pre_hook(note)
        return layer

    model = Siglip(folder, make, torch.float32)
    for photo in photos:
        model.embed_photos([model.pixels_of(photo)])
    for start in range(0, len(captions), 16):
        model.embed_captions(captions[start : start + 16])
    halves = {name: ends.half() for name, ends in ranges.items()}
    write_bytes(RANGES_FILE, save(halves, {"checkpoint": checkpoint_digest(folder)}))
