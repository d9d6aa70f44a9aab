"""Batches that fit the device: sized from its memory, and halved when that runs out."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from .errors import InputError, ran_out
from .progress import tell

if TYPE_CHECKING:
    import torch

USUAL_MEMORY = 16 * 2**30  # of the GPU for which the batch sizes in the code are meant
MOST_DOUBLINGS = 2  # a larger batch is no faster

Item = TypeVar("Item")
Result = TypeVar("Result")


def batch_size_for(device: "torch.device", usual: int) -> int:
    """`usual`, doubled or halved with a GPU's whole memory. What is free would vary by run."""
    import torch

    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
    elif device.type == "mps":
        memory = torch.mps.recommended_max_memory()
    else:
        return usual
    doublings = min((memory * 9 // 8).bit_length() - USUAL_MEMORY.bit_length(), MOST_DOUBLINGS)
    return max(1, int(usual * 2.0**doublings))  # the eighth, since a 16 GB card reports less


class Halving:
    """Keeps the largest batch that may still fit, so that later batches do not fail again."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._most: int | None = None

    def attempt(self, work: Callable[[int], Result], size: int) -> Result:
        """`work(at_once)` with at most `size`. It must start afresh each time that it is called."""
        while True:
            size = min(size, self._most or size)
            try:
                return work(size)
            except (RuntimeError, MemoryError) as error:
                if not ran_out(error):
                    raise
            # Only here has the error let go of the failed batch's tensors.
            if size <= 1:
                raise InputError(
                    f"The memory does not suffice for even one {self._noun}. Close other programs "
                    "that use the device, or name a smaller model. SIMICL_DEVICE names another "
                    "device, such as cpu."
                )
            size = self._most = (size + 1) // 2
            tell(f"Note: the memory ran out, so a batch now holds {size} {self._noun}(s).")

    def in_parts(
        self, compute: Callable[[Sequence[Item]], Result], items: Sequence[Item]
    ) -> list[Result]:
        """The results of consecutive parts of `items`. There is one part if all of them fit."""
        results, left = list[Result](), items

        def next_part(size: int) -> None:
            nonlocal left
            results.append(compute(left[:size]))
            left = left[size:]

        while len(left):
            self.attempt(next_part, len(left))
        return results
