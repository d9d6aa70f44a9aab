"""Frozen linear layers for a CPU with native bf16.

oneDNN multiplies by weights in a layout of its own, into which a plain layer copies them on
every call. These are copied once.
"""

import torch
from torch import Tensor, nn


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    supported = torch.backends.mkldnn.is_available  # type: ignore[attr-defined, unused-ignore]
    return (
        device.type == "cpu"
        and dtype == torch.bfloat16
        and supported()  # type: ignore[no-untyped-call]
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class PackedLinear(nn.Module):
    """`activation` is "none", "relu", or "gelu" in its tanh form."""

    def __init__(self, weight: Tensor, bias: Tensor, activation: str = "none") -> None:
        super().__init__()
        usual_rows = 256
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), usual_rows)
        self._bias = bias.detach()
        self._activation = (activation, [], "tanh" if activation == "gelu" else "")

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self._weight, self._bias, *self._activation
        )
        return output


def pack_children(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, PackedLinear(child.weight, child.bias))
