"""Fine-tunes with TRL in several ways, and writes the rows that each step saw.

Arguments: a model, a file from `simicl order --as messages`, and a folder for the results.
"""

import json
import sys
from pathlib import Path

import torch
from datasets import Dataset, Image, List
from peft import LoraConfig
from transformers import AutoModelForImageTextToText, AutoProcessor, TrainerCallback
from trl import SFTConfig, SFTTrainer

from simicl.api import BabyStepSampler, use_curriculum


class Stop(TrainerCallback):
    def on_save(self, args, state, control, **_):
        control.should_training_stop = True


def train(model, rows, folder, difficulty=None, resume=None, callbacks=(), **settings):
    steps = []

    class Recording(SFTTrainer):
        def training_step(self, model, inputs, *others):
            steps.append([self.state.global_step, inputs.pop("rows").tolist()])
            return super().training_step(model, inputs, *others)

        def prediction_step(self, model, inputs, *others, **named):
            inputs.pop("rows")
            return super().prediction_step(model, inputs, *others, **named)

    usual = {"per_device_train_batch_size": 2, "save_strategy": "no", "logging_steps": 1}
    usual |= {"remove_unused_columns": False}
    plain = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "max_length": None}
    processor = AutoProcessor.from_pretrained(model, do_image_splitting=False)
    trainer = Recording(
        AutoModelForImageTextToText.from_pretrained(model, dtype=torch.float32),
        SFTConfig(folder, disable_tqdm=True, report_to=[], **usual | plain | settings),
        train_dataset=rows,
        eval_dataset=rows.select(range(2)),
        processing_class=processor,
        peft_config=LoraConfig(r=2, target_modules=r".*text_model.*\.q_proj"),
        callbacks=list(callbacks),
    )
    collate = trainer.data_collator
    trainer.data_collator = lambda own: {
        "rows": torch.tensor([row["row"] for row in own]),
        **collate(own),
    }
    if difficulty:
        use_curriculum(trainer, difficulty, buckets=3, patience=1)
    trainer.train(resume_from_checkpoint=resume)
    logs = [log for log in trainer.state.log_history if "loss" in log]
    keys = ("loss", "learning_rate", "curriculum_phase")
    return {"steps": steps} | {key: [log.get(key) for log in logs] for key in keys}


def load(file):
    rows = Dataset.from_list([json.loads(line) for line in Path(file).read_text().splitlines()])
    return rows.cast_column("images", List(Image())).add_column("row", range(len(rows)))


def sampler_passes(**settings):
    """Each process reports another score."""
    sampler, passes = BabyStepSampler(range(15), patience=1, **settings), []
    while not sampler.finished:
        passes.append(list(sampler))
        sampler.report(min(len(passes), 3) * torch.distributed.get_rank())
    return passes


def main(model, file, folder):
    rows, runs = load(file), {}
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    runs["sampler"] = sampler_passes()
    runs["ordered"] = train(
        model, rows, folder, num_train_epochs=1, train_sampling_strategy="sequential"
    )
    runs["sampler beside accelerate"] = list(BabyStepSampler(range(15)))
    # The loss falls, so a high one as the goal makes every evaluation a stall.
    paced = {"eval_strategy": "steps", "eval_steps": 1, "num_train_epochs": 4}
    paced |= {"metric_for_best_model": "loss", "greater_is_better": True, "learning_rate": 1e-2}
    paced |= {"difficulty": list(range(len(rows), 0, -1))}
    runs["whole"] = train(model, rows, folder, **paced)
    train(model, rows, folder, callbacks=[Stop()], save_strategy="steps", save_steps=4, **paced)
    torch.distributed.barrier()
    runs["resumed"] = train(model, rows, folder, resume=True, **paced)
    Path(folder, f"{rank}.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
