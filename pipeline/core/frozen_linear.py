"""Linear layers whose weights no longer change.

oneDNN multiplies by weights in a layout of its own, and mixed precision by weights in bf16. A plain
layer converts them on every call, and these convert them once.
"""

import math

import torch
from torch import Tensor, nn

USUAL_ROWS = 256


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def packing_pays_for_many_rows(dtype: torch.dtype) -> bool:
    """In fp32 without AVX-512, MKL's plain product is the faster, by a quarter on an AMD EPYC.

    This is a rule and no trial, so that a machine gives the same result on each run.
    """
    has_avx512 = bool(torch.cpu.get_capabilities().get("avx512_f"))
    has_mkl = torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
    return dtype != torch.float32 or has_avx512 or not has_mkl


class SigmoidFormGelu(nn.Module):
    """The tanh GELU as x·sigmoid(2u), in place. A CPU's tanh takes twice as long."""

    def forward(self, x: Tensor) -> Tensor:
        scale = 2 * math.sqrt(2 / math.pi)
        return x.mul_(x.square().mul_(0.044715 * scale).add_(scale).mul_(x).sigmoid_())


class FrozenLinear(nn.Module):
    """Computes in `dtype`. `activation` may be "gelu", in its tanh form."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        activation: str = "none",
        packs: bool = True,
    ) -> None:
        super().__init__()
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._activation: tuple[str, list[float], str] = (activation, [], "tanh")
        self._gelu = SigmoidFormGelu() if activation == "gelu" else None
        if packs and can_pack(weight.device, dtype):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, USUAL_ROWS)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype)
        if self._weight.is_mkldnn:
            x = torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._activation)
        else:
            x = nn.functional.linear(x, self._weight, self._bias)
            x = self._gelu(x) if self._gelu else x
        return x


def freeze_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    for name, child in model.named_children():
        if type(child) is nn.Linear:
            setattr(model, name, FrozenLinear(child.weight, child.bias, dtype))
        elif isinstance(child, nn.Linear | nn.LSTMCell):
            child.to(dtype)
        else:
            freeze_linear_layers(child, dtype)
