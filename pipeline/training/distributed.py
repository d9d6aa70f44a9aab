"""What the ranks of one training share. With one process, each of these does nothing."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from ..core.errors import InputError
from ..core.hardware import best_device
from ..core.processes import local_rank, world_size

Value = TypeVar("Value")


@contextmanager
def process_group() -> Iterator[None]:
    if world_size() == 1:
        yield
        return
    on_gpus = best_device().type == "cuda"
    if on_gpus and local_rank() >= (gpus := torch.cuda.device_count()):
        raise InputError(f"compute asks for more processes than this machine's {gpus} GPU(s).")
    distributed.init_process_group("nccl" if on_gpus else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


@torch.no_grad()
def copy_the_first_rank(tensors: Iterable[Tensor]) -> None:
    if world_size() > 1:
        for tensor in tensors:
            distributed.broadcast(tensor.detach(), 0)


def average_gradients(weights: Collection[Tensor]) -> None:
    """Once they are whole. DistributedDataParallel exchanges them during the backward pass, which
    a rank that runs out of memory could then not begin again.
    """
    if world_size() > 1:
        own = [torch.zeros_like(w) if w.grad is None else w.grad for w in weights]
        mean = mean_over_ranks(torch.cat([gradient.flatten() for gradient in own]))
        parts = torch.split(mean, [weight.numel() for weight in weights])
        for weight, part in zip(weights, parts, strict=True):
            weight.grad = torch.empty_like(weight).copy_(part.view_as(weight))


def mean_over_ranks(value: Tensor) -> Tensor:
    if world_size() > 1:
        value = torch.div(value, world_size())
        distributed.all_reduce(value)
    return value


def gathered(value: Value) -> list[Value]:
    """Each rank's value, in the ranks' order."""
    values: list[Any] = [value] * world_size()
    if world_size() > 1:
        distributed.all_gather_object(values, value)
    return values


def of_the_first_rank(value: Value) -> Value:
    values = [value]
    if world_size() > 1:
        distributed.broadcast_object_list(values)
    return values[0]
