"""A study's runs, side by side, and from the store where they were made before."""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from ..captioning.hyperparameters import Decoding, Recipe
from ..core.errors import InputError
from ..core.params import main_workspace
from ..core.processes import ComputeSettings, is_worker, own_cores
from ..core.progress import progress_bar, tell, without_bars
from ..core.store_folder import CACHE_VARIABLE, store_root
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
    compute: ComputeSettings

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
        return Run(plan, validation, *shared, self.compute, decoding, tests)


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
    if waiting and runs[0].compute.runs_at_once == "ray":
        _on_ray(waiting)
    elif len(waiting) > 1 and (workers := _workers(runs)) > 1:
        _side_by_side(waiting, workers, name)
    else:
        for run in waiting:
            _finish(run)


def _workers(runs: Sequence[Run]) -> int:
    """Five runs on two cores get three, so that no core idles while the last run is made."""
    if isinstance(asked := runs[0].compute.runs_at_once, int):
        return min(asked, len(runs))
    if not is_small(runs[0].recipe):
        return 1
    turns = max(1, len(runs) // own_cores())
    return min(math.ceil(len(runs) / turns), MOST_SIDE_BY_SIDE)


def _side_by_side(runs: Sequence[Run], workers: int, name: str) -> None:
    from ..core.hardware import best_device

    import_module("..captioning.self_critical", __package__)  # once, for all that are forked
    # A process that has computed holds threads and perhaps a GPU, which a fork cannot use.
    can_fork = sys.platform == "linux" and not best_device.cache_info().currsize
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    workers = min(workers, len(runs))
    pool = ProcessPoolExecutor(workers, context, _start_worker, (own_cores() // workers or 1,))
    try:
        started = [pool.submit(_finish, run, is_quiet=True) for run in runs]
        with progress_bar(name, len(runs), "run") as bar:
            for ended in as_completed(started):
                ended.result()
                bar.update()
    except BrokenExecutor as error:
        raise InputError(
            f"A process that trained {name} was killed, perhaps for lack of memory. The finished "
            "runs are kept, so run the command again, perhaps with fewer compute.runs_at_once."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    """It ends at once with Ctrl-C, and with its parent."""
    import torch

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _on_ray(runs: Sequence[Run]) -> None:
    """Its machines share the workspace and the store. Each run takes a core, or a part of a GPU."""
    from ..core.cluster import cluster, cluster_address, device_for
    from ..core.hardware import DEVICE_VARIABLE

    address, folder = cluster_address(), Path.cwd()
    places = {CACHE_VARIABLE: store_root().parent, "DVC_ROOT": main_workspace()}
    own = {name: str(place.absolute()) for name, place in places.items()}
    own[DEVICE_VARIABLE] = device_for(address)

    def finish_there(run: Run) -> None:
        os.chdir(folder)
        os.environ.update(own)
        _finish(run, is_quiet=True)

    with cluster(address, own[DEVICE_VARIABLE]) as ray:
        has_gpus = own[DEVICE_VARIABLE] != "cpu" and "GPU" in ray.cluster_resources()
        share = 1 / MOST_SIDE_BY_SIDE if is_small(runs[0].recipe) else 1
        task = ray.remote(num_gpus=has_gpus * share)(finish_there)
        ray.get([task.remote(run) for run in runs])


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
