"""Fill the store for shards on a Ray cluster: tasks on CPUs read them, and actors embed them.

The findings are then made as without Ray, from the store, so the engine cannot change them.
Ray Data itself restarts a worker that dies, and gives its shard to the next.
"""

import functools
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ..core.errors import InputError, first_line
from ..core.progress import progress_bar, tell
from ..core.store_folder import CACHE_VARIABLE, store_root, take_lease
from ..encoders.cached import CachedEncoder
from ..formats.records import Hints
from ..formats.shard_survey import survey
from ..pairs.languages import MOSTLY, is_foreign
from ..pairs.photos import Photo
from ..pairs.sentences import pieces
from ..scoring.similarity import MULTILINGUAL

ADDRESS_VARIABLE = "RAY_ADDRESS"
MOST_CPU_WORKERS = 8  # on one machine, since each holds the model
Row = dict[str, Any]


def read_shard(row: Row, hints: Hints, cache: str) -> Row:
    os.environ[CACHE_VARIABLE] = cache
    with suppress(InputError):  # the driver meets it again, and reports it plainly
        survey(Path(row["shard"]), hints)
    return row


class ShardEmbedder:
    def __init__(self, encoder: str, hints: Hints, cache: str, fast: bool = False) -> None:
        os.environ[CACHE_VARIABLE] = cache
        self._name, self._hints = encoder, hints

        def named(name: str) -> CachedEncoder:
            return (
                CachedEncoder(name).quantised() if fast and name == encoder else CachedEncoder(name)
            )

        self._encoder = functools.cache(named)

    def __call__(self, row: Row) -> Row:
        with suppress(InputError):
            self._embed(Path(row["shard"]))
        return row

    def _embed(self, shard: Path) -> None:
        """What `judge` will ask for, if the other shards are in the same languages."""
        records, checks, _ = survey(shard, self._hints)
        pairs = [
            (Photo(shard / record.image, check.digest), record.caption)
            for record, check in zip(records, checks, strict=True)
            if check.digest
        ]
        if not pairs:
            return
        work = {self._name: pairs}
        if multilingual := MULTILINGUAL.get(self._name):
            foreign = is_foreign([caption for _, caption in pairs])
            others = {multilingual: list(compress(pairs, foreign))}
            work = {multilingual: pairs} if foreign.mean() > MOSTLY else work | others
        for name, own in work.items():
            if own:
                self._encoder(name).photos.fill([photo for photo, _ in own])
                texts = [text for _, caption in own if caption for text in pieces(caption)]
                self._encoder(name).captions.fill(texts)


@contextmanager
def _cluster() -> Iterator[Any]:
    address = os.environ.get(ADDRESS_VARIABLE, "local") or "local"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it logs harmless hints as errors
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system: loopback alone
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise InputError("--engine ray needs Ray. Install simicl with its extra: .[ray]") from error

    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            # Even with the dashboard and the statistics off, Ray would start the dashboard's
            # process, which asks three clouds' metadata services where it is running.
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(address, include_dashboard=False, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Ray cannot use the cluster {address}: {first_line(error)}") from error
    try:
        yield ray
    except ray.exceptions.RayError as error:
        raise InputError(f"Ray gave up. What is done stays done. {first_line(error)}") from error
    finally:
        ray.shutdown()


def fill_the_store(shards: Sequence[Path], hints: Hints, encoder: str, fast: bool = False) -> None:
    CachedEncoder(encoder)  # a wrong name fails here, and the download happens once
    if Path(encoder).is_dir():
        encoder = str(Path(encoder).absolute())
    take_lease(store_root())
    cache = str(store_root().parent.absolute())
    with _cluster() as ray:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        workers = min(len(shards), gpus or min(cpus, MOST_CPU_WORKERS * len(ray.nodes())))
        tell(f"Ray: {workers} worker(s) on {'GPUs' if gpus else 'CPUs'}.")

        rows = [{"shard": str(shard.absolute())} for shard in shards]
        read = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            read_shard, fn_args=(hints, cache)
        )
        # On CPUs the actors take every core, so all shards are read before they start.
        embedded = (read if gpus else read.materialize()).map(
            ShardEmbedder,
            fn_constructor_args=(encoder, hints, cache, fast),
            compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=1),
            **({"num_gpus": 1} if gpus else {"num_cpus": _cores_each(ray, workers)}),
        )
        with progress_bar("Embedding shards", len(shards), "shard") as bar:
            for _ in embedded.iter_rows():
                bar.update()


def _cores_each(ray: Any, workers: int) -> int:
    """So that the workers fit on the machines."""
    cores = [int(own) for node in ray.nodes() if (own := node["Resources"].get("CPU"))] or [1]
    return max(
        n for n in range(1, max(cores) + 1) if n == 1 or sum(c // n for c in cores) >= workers
    )
