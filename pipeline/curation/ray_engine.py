"""Fill the store for shards on a Ray cluster: tasks on CPUs read them, and actors embed them.

The findings are then made as without Ray, from the store, so the engine cannot change them.
Ray Data itself restarts a worker that dies, and gives its shard to the next.
"""

import logging
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..core.cluster import cluster, cluster_address, device_for
from ..core.errors import InputError
from ..core.hardware import DEVICE_VARIABLE
from ..core.progress import progress_bar, tell
from ..core.store_folder import store_root, take_lease
from ..encoders.cached import CachedEncoder
from ..formats.records import Hints
from .ray_workers import Job, ShardEmbedder, read_shard

MOST_CPU_WORKERS = 8  # on one machine, since each holds the model


class Workers(NamedTuple):
    number: int
    threads: int  # of each
    device: str  # their SIMICL_DEVICE
    has_own_gpu: bool  # which Ray hands out, and beside which it reserves no core


def plan_workers(machines: Sequence[Mapping[str, float]], shards: int, device: str) -> Workers:
    """For Ray's resources on each machine. With no `device`, its GPUs if it counts any."""
    cores = [int(own["CPU"]) for own in machines if own.get("CPU")] or [1]
    gpus = [(int(own["GPU"]), int(own.get("CPU", 1))) for own in machines if own.get("GPU", 0) >= 1]
    if device == "cuda" and not gpus:
        raise InputError(f"{DEVICE_VARIABLE} asks for cuda, but Ray's cluster has no GPU.")
    if device in ("", "cuda") and gpus:
        threads = max(1, min(cpus // count for count, cpus in gpus))
        return Workers(min(shards, sum(count for count, _ in gpus)), threads, device, True)
    if device not in ("", "cpu"):  # one device of this machine
        return Workers(1, max(cores), device, False)
    number = min(shards, sum(cores), MOST_CPU_WORKERS * len(cores))
    fitting = (n for n in range(1, max(cores) + 1) if sum(c // n for c in cores) >= number)
    return Workers(number, max(fitting), "cpu", False)


def fill_the_store(shards: Sequence[Path], hints: Hints, encoder: str) -> None:
    CachedEncoder(encoder)  # a wrong name fails here, and the download happens once
    if Path(encoder).is_dir():
        encoder = str(Path(encoder).absolute())
    take_lease(store_root())
    address = cluster_address()
    device, cache = device_for(address), store_root().parent.absolute()
    # What even this process cannot open, it reports later as it does without Ray.
    shards = [shard for shard in shards if os.access(shard, os.R_OK)]
    if shards:
        with (
            TemporaryDirectory(prefix=".ray-", dir=cache) as mark,
            cluster(address, device) as ray,
        ):
            machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            workers = plan_workers(machines, len(shards), device)
            tell(f"Ray: {workers.number} worker(s), with {workers.threads} thread(s) each.")
            _embed(ray, shards, Job(hints, encoder, Path(mark)), workers)


def _embed(ray: Any, shards: Sequence[Path], job: Job, workers: Workers) -> None:
    import_module("ray.data")
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)

    rows = [{"shard": str(shard.absolute()), "error": "", "note": ""} for shard in shards]
    read = ray.data.from_items(rows, override_num_blocks=len(rows)).map(read_shard, fn_args=(job,))
    # Without GPUs of their own the actors take every core, so all shards are read before them.
    embedded = (read if workers.has_own_gpu else read.materialize()).map(
        ShardEmbedder,
        fn_constructor_args=(job, workers.device, workers.threads),
        compute=ray.data.ActorPoolStrategy(size=workers.number, max_tasks_in_flight_per_actor=1),
        **({"num_gpus": 1} if workers.has_own_gpu else {"num_cpus": workers.threads}),
    )
    told = set()
    with progress_bar("Embedding shards", len(shards), "shard") as bar:
        for row in embedded.iter_rows():
            if row["error"]:
                raise InputError(row["error"])
            if row["note"] not in told:
                told.add(row["note"])
                tell(row["note"])
            bar.update()
