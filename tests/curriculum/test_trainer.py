import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import Trainer, TrainingArguments

from simicl.api import use_curriculum
from simicl.curriculum.buckets import easy_first
from simicl.curriculum.stream import Stream


@given(st.integers(4, 30), st.integers(1, 4), st.integers(1, 5), st.sets(st.integers(0, 150)))
def test_whenever_merges_come_every_row_is_seen_and_none_early(rows, buckets, epochs, merges):
    bucket_of_row = easy_first(np.arange(rows), buckets)
    stream, seen = Stream(bucket_of_row, rows * epochs, 1, 0), []
    for position in range(rows * epochs):
        seen.append(stream.row_at(position))
        assert bucket_of_row[seen[-1]] <= stream.phase_at(position)
        if len(seen) in merges:
            stream.report(0, len(seen), len(seen))
        assert len(set(seen)) == rows or not stream.has_shown_every_row(len(seen))
    assert stream.has_shown_every_row(len(seen))
    assert [*map(stream.row_at, range(len(seen)))] == seen  # as a resumed run draws them


class Scripted(torch.nn.Linear):
    def __init__(self, losses):
        super().__init__(1, 1)
        self.losses, self.seen = iter(losses), []

    def forward(self, labels):
        if not self.training:
            return {"loss": torch.tensor(float(next(self.losses)))}
        self.seen += labels.tolist()
        return {"loss": self.weight.sum()}


def trainer_of(folder, losses=(), **settings):
    usual = {"eval_strategy": "epoch", "per_device_train_batch_size": 4, "save_strategy": "no"}
    args = TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **usual | settings)
    rows = [{"labels": row} for row in range(24)]
    return Trainer(Scripted(losses), args, train_dataset=rows, eval_dataset=rows[:1])


@pytest.mark.parametrize(
    ("losses", "hardest"),
    [
        ([5] * 9, [7, 7, 15] + [23] * 6),
        (range(9, 0, -1), [7] * 3 + [15] * 3 + [23] * 3),  # no stall, so each has its share
    ],
)
def test_a_stall_or_the_end_of_its_share_ends_a_phase(tmp_path, losses, hardest):
    trainer = trainer_of(tmp_path, losses, num_train_epochs=9, gradient_accumulation_steps=4)
    use_curriculum(trainer, range(24), patience=1)
    trainer.train()
    assert np.reshape(trainer.model.seen, (9, 24)).max(1).tolist() == hardest
    logged = [log["curriculum_phase"] for log in trainer.state.log_history if "eval_loss" in log]
    assert logged == [row // 8 + 1 for row in hardest]
    assert trainer.lr_scheduler.get_last_lr()[0] == 0


def test_too_few_steps_for_every_row_are_named(tmp_path, capsys):
    use_curriculum(trainer := trainer_of(tmp_path, [1], max_steps=3), range(24))
    trainer.train()
    assert "ended in phase 2 of 3" in capsys.readouterr().err


def test_a_trainer_with_a_sampler_of_its_own_is_refused_and_a_second_call_is_not(tmp_path):
    from trl import GRPOTrainer

    trainer = trainer_of(tmp_path)
    for _ in range(2):
        use_curriculum(trainer, range(len(trainer.train_dataset)))
    trainer._get_train_sampler = lambda *_: [0]
    grpo = object.__new__(GRPOTrainer)
    grpo.args, grpo.train_dataset = trainer.args, trainer.train_dataset
    for own in (trainer, grpo):
        with pytest.raises(ValueError, match="Trainer has a sampler of its own"):
            use_curriculum(own, range(len(trainer.train_dataset)))


def test_misuse_is_named(tmp_path):
    with pytest.raises(ValueError, match="23 numbers, but the trainer has 24 rows"):
        use_curriculum(trainer_of(tmp_path), range(23))
    with pytest.raises(ValueError, match="eval_strategy"):
        use_curriculum(trainer_of(tmp_path, eval_strategy="no"), range(24))
    use_curriculum(
        first := trainer_of(tmp_path, [1], max_steps=2, save_strategy="steps"), range(24)
    )
    first.train()
    use_curriculum(second := trainer_of(tmp_path), range(24, 0, -1))
    with pytest.raises(ValueError, match="checkpoint's own difficulty"):
        second.train(resume_from_checkpoint=True)


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, 2])
def test_trl_trains_in_the_planned_order(processes, flickr, tiny_chat_model, tmp_path):
    file, photos = tmp_path / "train.jsonl", sorted((flickr / "images").iterdir())[:12]
    turns = [{"role": "user", "content": "Describe."}, {"role": "assistant", "content": "Red"}]
    file.write_text("\n".join(json.dumps({"messages": turns, "images": [str(p)]}) for p in photos))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    launcher += ["--local-addr=127.0.0.1", f"--nproc-per-node={processes}"]
    script = Path(__file__).with_name("trl_run.py")
    run = subprocess.run(
        [*launcher, script, tiny_chat_model("smolvlm"), file, tmp_path],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    ranks = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(processes)]

    def rows_of(name):
        steps = zip(*(rank[name]["steps"] for rank in ranks), strict=True)
        return [row for step in steps for _, rows in step for row in rows]

    assert rows_of("ordered") == list(range(12))
    whole, phases = rows_of("whole"), ranks[0]["whole"]["curriculum_phase"]
    assert len(whole) == 48 and set(whole[:4]) == {8, 9, 10, 11} and set(whole) == set(range(12))
    assert (np.reshape(whole, (len(phases), -1)).min(1) >= 12 - 4 * np.array(phases)).all()
    assert phases == sorted(phases) and phases.index(3) < len(phases) * 2 / 3  # by stalls
    assert rows_of("resumed") == whole[8 * processes :]
    for key in ("curriculum_phase", "learning_rate"):
        assert all(r[n][key] == ranks[0]["whole"][key] for r in ranks for n in ("whole", "resumed"))

    passes = list(zip(*(rank["sampler"] for rank in ranks), strict=True))
    assert {len({row for share in shares for row in share}) for shares in passes} == {5, 10, 15}
    assert {len(share) for share in passes[-1]} == {15 if processes == 1 else 8}
    assert all(sorted(rank["sampler beside accelerate"]) == [0, 1, 2, 3, 4] for rank in ranks)
