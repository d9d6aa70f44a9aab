"""Linear layers whose weights no longer change.

oneDNN multiplies by weights in a layout of its own, and mixed precision by weights in bf16. A plain
layer converts them on every call, and these convert them once.
"""

import torch
from torch import Tensor, nn

USUAL_ROWS = 256


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not hasattr(torch.ops.mkldnn, "_reorder_linear_weight"):
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


class FrozenLinear(nn.Module):
    """Computes in `dtype`. `activation`, which needs `can_pack`, is "gelu" in its tanh form."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, activation: str = "none"
    ) -> None:
        super().__init__()
        self._weight = weight.detach().to(dtype)
        self._bias = None if bias is None else bias.detach().to(dtype)
        self._activation: tuple[str, list[float], str] = (activation, [], "tanh")
        if can_pack(weight.device, dtype):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, USUAL_ROWS)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype)
        if not self._weight.is_mkldnn:
            return nn.functional.linear(x, self._weight, self._bias)
        output: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self._weight, self._bias, *self._activation
        )
        return output


def freeze_linear_layers(model: nn.Module, dtype: torch.dtype) -> None:
    for name, child in model.named_children():
        if type(child) is nn.Linear:
            setattr(model, name, FrozenLinear(child.weight, child.bias, dtype))
        elif isinstance(child, nn.Linear | nn.LSTMCell):
            child.to(dtype)
        else:
            freeze_linear_layers(child, dtype)
