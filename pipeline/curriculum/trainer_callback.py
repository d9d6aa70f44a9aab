"""Baby Step inside transformers' Trainer, and so inside TRL's.

The trainer fixes an epoch's length before it starts, and counts its learning rate and its
checkpoints by that. So the length stays, and the epochs are cut from one stream of passes over the
merged rows. The stream depends only on the seed and on the position at which each phase starts.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from torch.utils.data import IterableDataset, Sampler
from transformers import TrainerCallback

from ..core.progress import tell
from .pacing import BabyStep
from .torch_sampler import checked_buckets, digest_of, of_every_process

STATE_KEY = "simicl_curriculum"  # in a checkpoint's trainer_state.json
LOG_KEY = "curriculum_phase"


class RowStream(Sampler[int]):
    def __init__(self, bucket_of_row: np.ndarray, seed: int, epoch_length: int) -> None:
        self.bucket_of_row, self.seed, self.epoch_length = bucket_of_row, seed, epoch_length
        self.sizes: list[int] = np.bincount(bucket_of_row).cumsum().tolist()  # by phase, after 0
        self.starts: list[int] = []  # of each phase, and then the end of training
        self.epoch_start = 0
        self.drawn = 0  # loaders read ahead of the training

    def share_out(self, total: int) -> None:
        """The latest starts: an equal share of training each, and room for every row."""
        spare, phases = max(0, total - self.sizes[-1]), len(self.sizes) - 1
        self.starts = [size + spare * phase // phases for phase, size in enumerate(self.sizes)]

    def phase_at(self, position: int) -> int:
        return bisect(self.starts[:-1], max(0, position))

    def end_phase(self, phase: int, drawn: int) -> None:
        """As soon as it has had a whole pass, and without changing a row that is drawn."""
        whole = self.starts[phase - 1] + self.sizes[phase]
        self.starts[phase] = min(self.starts[phase], max(drawn, whole))

    def has_shown_every_row(self, trained: int) -> bool:
        last = len(self.sizes) - 1
        needed = self.sizes[last] - self.sizes[last - 1] * self._is_short(last)
        return trained >= self.starts[last - 1] + needed

    def __len__(self) -> int:
        return self.epoch_length

    def __iter__(self) -> Iterator[int]:
        current, rows = (0, 0), np.empty(0, int)
        for position in range(self.epoch_start, self.epoch_start + self.epoch_length):
            phase = self.phase_at(position)
            number, place = divmod(position - self.starts[phase - 1], self.sizes[phase])
            if current != (phase, number):
                current, rows = (phase, number), self._pass(phase, number)
            self.drawn = position + 1
            yield int(rows[place])

    def _is_short(self, phase: int) -> bool:
        return self.starts[phase] - self.starts[phase - 1] < self.sizes[phase]

    def _pass(self, phase: int, number: int) -> np.ndarray:
        """Where the phase is too short for a whole one, its new rows come first."""
        rng = np.random.default_rng([self.seed, phase, number])
        rows = rng.permutation(np.flatnonzero(self.bucket_of_row <= phase))
        if self._is_short(phase):
            return rows[np.argsort(self.bucket_of_row[rows] < phase, kind="stable")]
        return rows


class CurriculumCallback(TrainerCallback):
    def __init__(self, stream: RowStream, patience: int) -> None:
        self._stream, self._patience = stream, patience
        self._is_training = False

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        stream = self._stream
        self._pacing = BabyStep(stream.bucket_of_row, self._patience)
        self._rows_a_step = state.train_batch_size * args.world_size
        self._rows_a_step *= args.gradient_accumulation_steps
        self._judged_step, self._is_training = state.global_step, True
        self._epoch = state.global_step // self._steps_an_epoch()
        self._identity = [digest_of(stream.bucket_of_row), stream.seed, self._rows_a_step]
        stream.share_out(self._rows_after(state.max_steps))
        if state.global_step:
            saved = state.stateful_callbacks.get(STATE_KEY, {})
            if saved.get("identity") != self._identity or args.ignore_data_skip:
                raise ValueError(
                    "To resume, use_curriculum needs the checkpoint's own difficulty, buckets, "
                    "seed and rows a step, and ignore_data_skip=False."
                )
            stream.starts = list(saved["starts"])
            self._pacing.restore(saved["pacing"])
        self._save(state)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._stream.epoch_start = self._epoch * len(self._stream)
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
        scores, drawn = zip(*of_every_process((own, self._stream.drawn)), strict=True)
        if not math.isfinite(scores[0]):
            raise ValueError(f"{name} is {metrics[name]}")
        phase, pacing = self._phase(state), self._pacing
        if pacing.phase < phase:  # its share of the steps ended the last one
            pacing.restore(pacing.state() | {"phase": phase, "stale": 0})
        if pacing.phase == phase:  # or else a merge waits for its first row
            pacing.report(scores[0])
            if pacing.phase > phase:
                self._stream.end_phase(phase, max(drawn))
        self._save(state)

    def on_log(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if self._is_training:
            given["logs"][LOG_KEY] = state.log_history[-1][LOG_KEY] = self._phase(state)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = False
        is_whole = self._stream.has_shown_every_row(self._rows_after(state.global_step))
        if not is_whole and state.is_world_process_zero:
            tell(
                f"Warning: training ended in phase {self._phase(state)} of {self._pacing.phases}, "
                "before it had seen every row."
            )

    def _steps_an_epoch(self) -> int:
        return math.ceil(len(self._stream) / int(self._rows_a_step))

    def _rows_after(self, steps: int) -> int:
        epochs, rest = divmod(steps, self._steps_an_epoch())
        return epochs * len(self._stream) + rest * int(self._rows_a_step)

    def _phase(self, state: Any) -> int:
        """Of the last row that was trained on."""
        return self._stream.phase_at(self._rows_after(state.global_step) - 1)

    def _save(self, state: Any) -> None:
        own = {"identity": self._identity, "starts": list(self._stream.starts)}
        state.stateful_callbacks[STATE_KEY] = own | {"pacing": self._pacing.state()}


def attach(trainer: Any, difficulty: ArrayLike, buckets: int, patience: int) -> None:
    args, rows = trainer.args, trainer.train_dataset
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
    stream = RowStream(bucket_of_row, seed, len(rows) - dropped)
    trainer._get_train_sampler = lambda *_: stream
    trainer.pop_callback(CurriculumCallback)  # of an earlier call
    # First, so that the callbacks which report the logs find the phase in them.
    trainer.callback_handler.callbacks.insert(0, CurriculumCallback(stream, patience))
