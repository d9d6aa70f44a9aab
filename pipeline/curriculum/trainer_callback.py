"""Baby Step inside transformers' Trainer, and so inside TRL's.

The trainer fixes an epoch's length before it starts, and counts its learning rate and its
checkpoints by that. So the length stays, and the epochs are cut from one stream of rows.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import IterableDataset, Sampler
from transformers import Trainer, TrainerCallback

from ..core.progress import tell
from .stream import Stream
from .torch_sampler import checked_buckets, digest_of, of_every_process

STATE_KEY = "simicl_curriculum"  # in a checkpoint's trainer_state.json
LOG_KEY = "curriculum_phase"


class Epochs(Sampler[int]):
    stream: Stream  # made anew at the start of training, when its length is known

    def __init__(self, length: int) -> None:
        self._length = length
        self.start = 0  # of the current one
        self.drawn = 0  # loaders read ahead of the training

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        for position in range(self.start, self.start + self._length):
            self.drawn = position + 1
            yield self.stream.row_at(position)


class CurriculumCallback(TrainerCallback):
    def __init__(self, epochs: Epochs, bucket_of_row: np.ndarray, patience: int, seed: int) -> None:
        self._epochs, self._buckets = epochs, bucket_of_row
        self._patience, self._seed = patience, seed
        self._is_training = False
        epochs.stream = Stream(bucket_of_row, len(epochs), patience, seed)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._rows_a_step = state.train_batch_size * args.world_size
        self._rows_a_step *= args.gradient_accumulation_steps
        self._judged_step, self._is_training = state.global_step, True
        self._epoch = state.global_step // self._steps_an_epoch()
        self._identity = [digest_of(self._buckets), self._seed, self._rows_a_step]
        total = self._rows_after(state.max_steps)
        self._epochs.stream = Stream(self._buckets, total, self._patience, self._seed)
        if state.global_step:
            saved = state.stateful_callbacks.get(STATE_KEY, {})
            if saved.get("identity") != self._identity or args.ignore_data_skip:
                raise ValueError(
                    "To resume, use_curriculum needs the checkpoint's own difficulty, buckets, "
                    "seed and rows a step, and ignore_data_skip=False."
                )
            self._epochs.stream.restore(saved)
        self._save(state)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._epochs.start = self._epoch * len(self._epochs)
        self._epoch += 1

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        name = "eval_" + (args.metric_for_best_model or "loss").removeprefix("eval_")
        metrics, step = given["metrics"], state.global_step
        if not self._is_training or step == self._judged_step:
            return
        if name not in metrics:
            if args.metric_for_best_model:
                return  # of another evaluation set. The trainer refuses a name that none has
            raise ValueError(f"The evaluation has no {name}. Set metric_for_best_model.")
        self._judged_step = step
        own = float(metrics[name]) * (1 if args.greater_is_better else -1)
        scores, drawn = zip(*of_every_process((own, self._epochs.drawn)), strict=True)
        if not math.isfinite(scores[0]):
            raise ValueError(f"{name} is {metrics[name]}")
        self._epochs.stream.report(scores[0], self._rows_after(step), max(drawn))
        self._save(state)

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._is_training:
            given["logs"][LOG_KEY] = state.log_history[-1][LOG_KEY] = self._phase(state)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = False
        stream = self._epochs.stream
        is_whole = stream.has_shown_every_row(self._rows_after(state.global_step))
        if not is_whole and state.is_world_process_zero:
            tell(
                f"Warning: training ended in phase {self._phase(state)} of {stream.phases}, "
                "before it had seen every row."
            )

    def _steps_an_epoch(self) -> int:
        return math.ceil(len(self._epochs) / int(self._rows_a_step))

    def _rows_after(self, steps: int) -> int:
        epochs, rest = divmod(steps, self._steps_an_epoch())
        return epochs * len(self._epochs) + rest * int(self._rows_a_step)

    def _phase(self, state: Any) -> int:
        """Of the last row that was trained on."""
        return self._epochs.stream.phase_at(self._rows_after(state.global_step) - 1)

    def _save(self, state: Any) -> None:
        own = {"identity": self._identity}
        state.stateful_callbacks[STATE_KEY] = own | self._epochs.stream.state()


def attach(trainer: Any, difficulty: ArrayLike, buckets: int, patience: int) -> None:
    args, rows = trainer.args, trainer.train_dataset
    given = vars(trainer).get("_get_train_sampler")  # by an earlier call, or else by the user
    is_replaced = given and getattr(given, "__module__", None) != __name__
    if is_replaced or type(trainer)._get_train_sampler is not Trainer._get_train_sampler:
        raise ValueError(
            f"{type(trainer).__name__} has a sampler of its own, which use_curriculum would "
            "replace. GRPO's, for one, repeats each prompt within a group."
        )
    if isinstance(rows, IterableDataset) or not hasattr(rows, "__len__"):
        raise ValueError("use_curriculum needs a train_dataset with a length, and not a stream.")
    for setting in ("packing", "shuffle_dataset", "auto_find_batch_size"):
        if getattr(args, setting, False):
            raise ValueError(f"use_curriculum must know each step's rows, so set {setting}=False.")
    if args.train_sampling_strategy not in ("random", "sequential"):
        raise ValueError("use_curriculum sets the order, so leave train_sampling_strategy unset.")
    if args.eval_strategy == "no":
        raise ValueError('Baby Step merges on evaluations. Set eval_strategy="steps" or "epoch".')
    if args.accelerator_config.split_batches or getattr(args, "parallelism_config", None):
        raise ValueError("use_curriculum needs each process to take batches of its own.")
    seed = args.seed if args.data_seed is None else args.data_seed
    bucket_of_row = checked_buckets(difficulty, buckets, patience, seed)
    if len(bucket_of_row) != len(rows):
        raise ValueError(
            f"difficulty has {len(bucket_of_row)} numbers, but the trainer has {len(rows)} rows."
        )
    dropped = len(rows) % (args.train_batch_size * args.world_size) * args.dataloader_drop_last
    epochs = Epochs(len(rows) - dropped)
    trainer._get_train_sampler = lambda *_: epochs
    trainer.pop_callback(CurriculumCallback)  # of an earlier call
    # First, so that the callbacks which report the logs find the phase in them.
    callback = CurriculumCallback(epochs, bucket_of_row, patience, seed)
    trainer.callback_handler.callbacks.insert(0, callback)
