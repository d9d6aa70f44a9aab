from types import SimpleNamespace

import pytest
import torch

from simicl.core.device_memory import Halving, batch_size_for
from simicl.core.errors import InputError

FULL = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)."),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    MemoryError(),
]


@pytest.mark.parametrize("error", FULL)
@pytest.mark.parametrize("room", [1, 2, 3, 6, 13])
def test_halved_batches_give_each_result_once_and_do_not_fail_again(error, room):
    failed, halving = [], Halving("photo")

    def squares(numbers):
        if len(numbers) > room:
            failed.append(len(numbers))
            raise error
        return [number**2 for number in numbers]

    for _ in range(2):
        parts = halving.in_parts(squares, range(13))
        assert [own for part in parts for own in part] == [number**2 for number in range(13)]
    assert failed == [size for size in (13, 7, 4, 2) if size > room]


def test_one_item_that_does_not_fit_is_a_plain_error():
    with pytest.raises(InputError, match="even one photo"):
        Halving("photo").in_parts(lambda _: torch.empty(2**60, dtype=torch.uint8), range(4))


def test_other_errors_pass():
    with pytest.raises(RuntimeError, match="size"):
        Halving("photo").in_parts(lambda _: torch.ones(2) + torch.ones(3), range(4))


@pytest.mark.parametrize(("gibibytes", "size"), [(3.8, 16), (7.8, 32), (14.6, 64), (79, 256)])
def test_a_batch_follows_the_memory(monkeypatch, gibibytes, size):
    card = SimpleNamespace(total_memory=int(gibibytes * 2**30))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: card.total_memory)
    sizes = [batch_size_for(torch.device(kind), 64) for kind in ("cuda", "mps", "cpu")]
    assert sizes == [size, size, 64]
