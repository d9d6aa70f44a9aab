import re

import pytest
import torch

from simicl.core import hardware
from simicl.core.errors import InputError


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
def choose(monkeypatch, capsys):
    """The device for this SIMICL_DEVICE and what is said of it, on a machine without a GPU."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    monkeypatch.setattr(hardware, "has_native_bf16", hardware.has_native_bf16.__wrapped__)
    monkeypatch.setenv("PATH", "")

    def run(named="", rank=0):
        monkeypatch.setenv("SIMICL_DEVICE", named)
        monkeypatch.setattr(hardware, "local_rank", lambda: rank)
        return str(hardware.best_device.__wrapped__()), capsys.readouterr().err

    return run


def test_the_device_can_be_named_and_an_old_card_is_passed_over(choose, monkeypatch):
    assert choose() == ("cpu", "Computing on the CPU in fp32.\n")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    for name, answer in {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "set_device": lambda gpu: None,
        "is_bf16_supported": lambda including_emulation: True,
        "get_arch_list": lambda: ["sm_75", "sm_90a", "compute_120"],
        "get_device_capability": lambda gpu: [(8, 6), (6, 1)][gpu],
        "get_device_name": lambda gpu: "GTX 1080" if gpu == 1 else "A10",
    }.items():
        monkeypatch.setattr(torch.cuda, name, answer)
    assert [choose(named)[0] for named in ("", "CPU", "cuda:1")] == ["cuda:0", "cpu", "cuda:1"]
    assert not torch.backends.cudnn.allow_tf32
    assert "on cuda:0 (A10) in bf16" in choose()[1] and "SIMICL_DEVICE is cpu" in choose("cpu")[1]
    device, said = choose(rank=1)
    assert device == "cpu" and "no code for the GTX 1080" in said
    assert [choose("cuda:0", rank)[0] for rank in (0, 1)] == ["cuda:0", "cuda:1"]
    with pytest.raises(InputError, match=r"finds 2 GPU.*process 2 needs cuda:2"):
        choose("cuda:1", rank=1)
    for named, message in {"cuda:2": "finds 2 GPU", "gpu": "may be cpu", "mps": "no Apple"}.items():
        with pytest.raises(InputError, match=message):
            choose(named)


@pytest.mark.parametrize(
    ("is_built", "visible", "why"),
    [
        (False, "0", r"built without CUDA \(install one with it to use the T4\)"),
        (True, "", "CUDA_VISIBLE_DEVICES hides the T4"),
        (True, "0", r"the T4: The NVIDIA driver on your system is too old \(found version 11040\)"),
    ],
)
def test_a_card_that_pytorch_cannot_use_is_named(
    choose, monkeypatch, tmp_path, is_built, visible, why
):
    def refuse():
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 11040). Please update"
        )

    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho T4; echo T4\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
    monkeypatch.setattr(torch.cuda, "init", refuse)
    assert re.fullmatch(rf"Computing on the CPU in fp32, since .*{why}\.\n", choose()[1])
    with pytest.raises(InputError, match=why):
        choose("cuda")


def test_a_mac_uses_its_gpu_in_fp32_from_one_process(choose, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    monkeypatch.setattr(torch.backends.mps, "is_built", lambda: True)
    assert "finds no Apple GPU" in choose()[1]
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose() == choose("mps") == ("mps", "Computing on Apple's GPU (mps) in fp32.\n")
    monkeypatch.setattr(hardware, "world_size", lambda: 2)
    assert choose()[0] == "cpu"
    with pytest.raises(InputError, match="several processes"):
        choose("mps")


def test_a_macs_random_state_is_seeded_saved_and_restored(monkeypatch):
    generator = torch.Generator()
    monkeypatch.setattr(torch._C, "_has_mps", True)
    monkeypatch.setattr(torch.mps, "_get_default_mps_generator", lambda: generator)
    monkeypatch.setattr(hardware, "best_device", lambda: torch.device("mps"))
    hardware.reseed(1, 2)
    assert generator.initial_seed() == torch.initial_seed()
    state, drawn = hardware.random_state(), torch.rand(3, generator=generator)
    hardware.set_random_state(state)
    assert torch.equal(torch.rand(3, generator=generator), drawn)


def test_an_array_reaches_a_device_that_is_not_cuda():
    assert hardware.to_device([1, 2], torch.device("meta")).is_meta


def test_on_a_gpu_determinism_is_demanded(monkeypatch):
    monkeypatch.setattr(hardware, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        hardware.make_repeatable(0)
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.is_deterministic_algorithms_warn_only_enabled()
    finally:
        torch.use_deterministic_algorithms(False)
