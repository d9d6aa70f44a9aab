import pytest
import torch

from pipeline.core import hardware
from pipeline.core.errors import InputError


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ({"avx2": True, "avx512_f": True, "avx512_bf16": False}, torch.float32),
        ({"avx512_bf16": True}, torch.bfloat16),
        ({"amx_bf16": True}, torch.bfloat16),
    ],
)
def test_bf16_is_used_only_where_the_cpu_has_it(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    monkeypatch.setattr(hardware, "has_native_bf16", hardware.has_native_bf16.__wrapped__)
    with hardware.mixed_precision(torch.device("cpu")):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == expected


@pytest.fixture
def two_gpus(monkeypatch):
    """Stand-ins, of which the second is older than the build of PyTorch."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    for name, answer in {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "set_device": lambda gpu: None,
        "get_arch_list": lambda: ["sm_75", "sm_90a", "compute_120"],
        "get_device_capability": lambda gpu: [(8, 6), (6, 1)][gpu],
        "get_device_name": lambda gpu: "GTX 1080",
    }.items():
        monkeypatch.setattr(torch.cuda, name, answer)

    def choose(named, rank=0):
        monkeypatch.setenv("SIMICL_DEVICE", named)
        monkeypatch.setattr(hardware, "local_rank", lambda: rank)
        return str(hardware.best_device.__wrapped__())

    return choose


def test_the_device_can_be_named_and_an_old_card_is_passed_over(two_gpus, capsys):
    assert [two_gpus(named) for named in ("", "CPU", "cuda:1")] == ["cuda:0", "cpu", "cuda:1"]
    assert not torch.backends.cudnn.allow_tf32
    assert two_gpus("", rank=1) == "cpu" and "no code for the GTX 1080" in capsys.readouterr().err
    for named, message in (("cuda:2", "finds 2 GPU"), ("gpu", "may be cpu, cuda")):
        with pytest.raises(InputError, match=message):
            two_gpus(named)


def test_on_a_gpu_determinism_is_demanded(monkeypatch):
    monkeypatch.setattr(hardware, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        hardware.make_repeatable(0)
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.is_deterministic_algorithms_warn_only_enabled()
    finally:
        torch.use_deterministic_algorithms(False)
