"""A study's runs, side by side, and from the store where they were made before."""

from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..captioning.hyperparameters import Decoding, Recipe
from ..core.errors import InputError
from ..core.processes import is_worker, own_cores
from ..core.progress import progress_bar, tell, without_bars
from ..curriculum.plan import Plan
from .folds import Folds
from .run import Run, Test

SMALL_WIDTH = 128  # up to which a second core is better spent on a second run
MOST_SIDE_BY_SIDE = 8  # each holds torch in memory, and perhaps a share of the GPU


@dataclass(frozen=True)
class Study:
    """What all runs share."""

    folds: Folds
    features: Path
    digest: str  # of the features
    recipe: Recipe
    origin: str  # a hash of simicl's own version
    checkpoint_seconds: float = 60

    @property
    def is_small(self) -> bool:
        return is_small(self.recipe)

    def run(
        self,
        plan: Plan,
        seed: int,
        steps: int,
        decoding: Decoding | None = None,
        tests: Sequence[Test] = (),
    ) -> Run:
        """`plan` is of the seed's fold."""
        validation = self.folds.only(self.folds.of_seed(seed), "val").captions_by_image()
        shared = self.features, self.recipe.with_steps(steps), seed, self.origin + self.digest
        return Run(plan, validation, *shared, self.checkpoint_seconds, decoding, tests)


def is_small(recipe: Recipe) -> bool:
    return not recipe.model.is_pretrained and recipe.model.width <= SMALL_WIDTH


def finish(runs: Sequence[Run], name: str) -> None:
    """Puts them all into the store. Under torchrun, the ranks train each together."""
    if is_worker():
        from ..training.distributed import gathered

        for run in runs:
            run.trained()
            gathered(None)  # until the first rank has stored it
        return
    waiting = [run for run in runs if not run.is_done]
    tell(f"{name}: {len(waiting)} run(s) to make, {len(runs) - len(waiting)} in the store.")
    if len(waiting) < 2 or not is_small(waiting[0].recipe):
        for run in waiting:
            _finish(run)
        return

    from joblib import Parallel, delayed

    workers = min(own_cores(), len(runs), MOST_SIDE_BY_SIDE)
    pool = Parallel(workers, return_as="generator_unordered", batch_size=1)
    try:
        with progress_bar(name, len(waiting), "run") as bar:
            for _ in pool(delayed(_finish)(run, is_quiet=True) for run in waiting):
                bar.update()
    except BrokenExecutor as error:
        raise InputError(
            f"A process that trained {name} was killed, perhaps for lack of memory. "
            "The finished runs are kept, so run the command again."
        ) from error


def _finish(run: Run, is_quiet: bool = False) -> None:
    import torch

    threads = torch.get_num_threads()
    # Always on one thread, so that the result does not depend on how many run at once.
    torch.set_num_threads(1 if is_small(run.recipe) else threads)
    try:
        with without_bars() if is_quiet else nullcontext():
            run.trained()
            if run.tests:
                run.captioned()
    finally:
        torch.set_num_threads(threads)
