import numpy as np
import pytest
import torch
from torch import nn

from simicl.training.checkpoint import Checkpoint
from simicl.training.layers import Dropout
from simicl.training.learner import Learner, Optimisation
from simicl.training.loop import Task, TrainingLoop


class Fitting(Task):
    """A frozen layer under a trained one, with another loss in the last of three rounds."""

    name, score_name, learning_rate_key, most_steps = "Fitting", "score", "rate", 9
    optimisation = Optimisation(1.0, weight_decay=0.1, average_decay=0.5)

    def __init__(self, stop_at=None):
        torch.manual_seed(0)
        self.model = nn.Sequential(
            nn.Linear(2, 8).requires_grad_(False), Dropout(), nn.Linear(8, 1)
        )
        self.rng, self.stop_at = np.random.default_rng(0), stop_at

    def plan(self, step):
        torch.manual_seed(step)
        return list(self.rng.random((3 * (step < 9), 4, 2), np.float32))

    def batches(self, plan):
        return map(torch.tensor, plan)

    def loss(self, model, batch, step):
        if step == self.stop_at:
            raise KeyboardInterrupt
        errors = model(batch) - 1
        return (errors.square() if step <= 6 else errors.abs()).mean(), errors.mean()

    def learning_rate(self, step):
        return 0.1 / step

    def validate(self, model):
        return -abs(model(torch.ones(2)).item() - 1)

    def end_round(self, ended):
        return {"step": ended.step, "loss": ended.loss, "score": ended.score}

    def state(self):
        return self.rng.bit_generator.state

    def restore(self, state):
        self.rng.bit_generator.state = state


@pytest.mark.parametrize("stop_at", [2, 4, 5, 9, None])
def test_a_run_goes_on_from_any_step_as_an_unbroken_one(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr("simicl.training.loop.best_device", lambda: torch.device("cpu"))
    whole, curve = TrainingLoop(Fitting()).run()
    checkpoint = Checkpoint(tmp_path / "checkpoint.safetensors", 0)
    with pytest.raises(KeyboardInterrupt) if stop_at else torch.enable_grad():
        TrainingLoop(Fitting(stop_at), checkpoint).run()
    resumed, resumed_curve = TrainingLoop(Fitting(stop_at=1), checkpoint).run()
    assert resumed_curve.equals(curve) and curve["step"].tolist() == [3, 6, 9]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_frozen_weights_are_neither_copied_nor_saved():
    learner = Learner((task := Fitting()).model, task.optimisation)
    assert learner.average[0].weight is task.model[0].weight
    assert learner.average[2].weight is not task.model[2].weight
    assert list(learner.tensors()["weights"]) == ["2.weight", "2.bias"]
