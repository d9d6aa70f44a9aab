"""The tests of test_cuda.py can fail on the simulated device. test_simulated_gpu.py runs this."""

import pytest
import simulated_cuda
import torch

from simicl.training.learner import Learner
from tests import test_cuda


@pytest.fixture
def model():
    return test_cuda.small_captioner("transformer")


@pytest.mark.parametrize(
    ("to_device", "message"),
    [
        (lambda array, device: torch.as_tensor(array), "same device"),
        (lambda array, device: torch.as_tensor(array).to(device).double(), "float64 on the GPU"),
        (lambda array, device: torch.as_tensor(array).to(device), "synchronizing"),
    ],
)
def test_a_batch_that_is_moved_wrongly(model, monkeypatch, to_device, message):
    monkeypatch.setattr("simicl.captioning.batch.to_device", to_device)
    with pytest.raises((RuntimeError, TypeError), match=message):
        test_cuda.test_training_learns_and_no_step_waits_for_the_gpu(model)


def test_a_step_that_reads_a_number_back(model, monkeypatch):
    clip = Learner._clip
    monkeypatch.setattr(Learner, "_clip", lambda self: scale if (scale := clip(self)) > 1 else None)
    with pytest.raises(RuntimeError, match="synchronizing"):
        test_cuda.test_training_learns_and_no_step_waits_for_the_gpu(model)


def test_a_device_that_computes_wrongly(model, monkeypatch):
    monkeypatch.setitem(simulated_cuda.STAND_INS, "addmm", lambda bias, x, weight: -x @ weight)
    with pytest.raises(AssertionError):
        test_cuda.test_the_loss_and_beams_are_those_of_the_cpu(model)
