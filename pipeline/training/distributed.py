"""What the ranks of one training share. With one process, each of these does nothing."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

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


def replicated(model: nn.Module) -> nn.Module:
    """`model`, with its gradients averaged over the ranks."""
    if world_size() == 1:
        return model
    return nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)


def keeping_gradients_local(model: nn.Module) -> AbstractContextManager[None]:
    """Gradients add up, and the ranks exchange them only in the next backward pass outside it."""
    if isinstance(model, nn.parallel.DistributedDataParallel):
        return model.no_sync()
    return nullcontext()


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
