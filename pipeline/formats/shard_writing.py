"""Write shards back, revised or in a new order, with the files that describe them."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import IO

import pyarrow.parquet as pq

from ..core.errors import InputError, first_line
from ..core.files import atomic_folder, files_digest
from ..core.progress import progress_bar
from ..pairs.shard_files import is_tar
from ..pairs.tar_files import DAMAGE
from . import base64_shard, parquet, tar_shard
from .cells import Row
from .records import Hints, Revision, Revisions, check_unchanged
from .shard_survey import format_of
from .tables import Columns, chosen_rows
from .tar_shard import side_table

STATE = "state.json"

Versions = Mapping[Path, object]  # of each shard, as it was read


def write_shard(
    shard: Path, hints: Hints, file: IO[bytes], revisions: Sequence[Revision], side: Path | None
) -> None:
    """`side` is where a tar's side table goes."""
    try:
        if is_tar(shard):
            tar_shard.write_revised(shard, hints, file, revisions, side)
        else:
            format_of(shard).write_revised(shard, hints, file, revisions)
    except DAMAGE as error:
        if getattr(error, "errno", None):  # the system's own, such as a full disk
            raise
        raise InputError(f"{shard} could not be read again: {first_line(error)}") from error


def write_folder(
    folder: Path,
    shards: Sequence[Path],
    write_one: Callable[[Path, IO[bytes], Path | None], None],
    output: Path,
    with_descriptions: bool,
) -> None:
    with atomic_folder(output) as new, progress_bar("Writing", len(shards), "shard") as bar:
        for shard in shards:
            (copy := new / shard.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            has_a_table = is_tar(shard) and side_table(shard).is_file()
            with copy.open("wb") as file:
                write_one(shard, file, side_table(copy) if has_a_table else None)
            shutil.copymode(shard, copy)
            _write_statistics(shard, copy)
            bar.update()
        for own in _descriptions(folder, shards) if with_descriptions else ():
            _copy_description(own, new / own.relative_to(folder))


def arrange_shards(
    versions: Versions,
    hints: Hints,
    output: Path,
    wanted: Sequence[int],
    revisions: Revisions,
) -> None:
    """The rows of tables, or the lines of a file with base64 pictures, in a new order."""

    def rows() -> Iterator[tuple[Columns, Row]]:
        for shard, version in versions.items():
            check_unchanged(shard, version)
            yield from format_of(shard).rows_of(shard, hints)

    starts = [*accumulate((len(columns.records(row, "")) for columns, row in rows()), initial=0)]
    chosen, shards = [*chosen_rows(starts, wanted, revisions)], list(versions)
    queues = {number: queue for number, queue in chosen if queue}
    changes = {
        number: columns.revised(row, queues[number])[0]
        for number, (columns, row) in enumerate(rows() if queues else ())
        if number in queues
    }
    numbers = [number for number, _ in chosen]
    if format_of(shards[0]) is base64_shard:
        base64_shard.write_arranged(shards[0], hints, output, numbers, changes)
    else:
        parquet.write_arranged(shards, output, numbers, changes)


def side_files(folder: Path, shards: Sequence[Path]) -> list[Path]:
    sides = [side for shard in shards for side in (side_table(shard), _statistics(shard))]
    return [side for side in sides if side.exists()] + _descriptions(folder, shards)


def _descriptions(folder: Path, shards: Sequence[Path]) -> list[Path]:
    """The files with which `datasets`' save_to_disk describes its Arrow shards."""
    folders = dict.fromkeys(shard.parent for shard in shards if shard.suffix.lower() == ".arrow")
    files = [own / name for own in folders for name in (STATE, "dataset_info.json")]
    return [file for file in (*files, folder / "dataset_dict.json") if folders and file.is_file()]


def _copy_description(file: Path, copy: Path) -> None:
    """The copy needs its own fingerprint, by which `datasets` finds what it has cached."""
    shutil.copy2(file, copy)
    if file.name == STATE:
        with suppress(ValueError, TypeError):
            state = json.loads(file.read_bytes())
            state["_fingerprint"] = files_digest(copy.parent.glob("*.arrow"))[:16]
            copy.write_text(json.dumps(state, indent=2), encoding="utf-8")


def _statistics(shard: Path) -> Path:
    """img2dataset's, from which loaders learn a shard's size."""
    return shard.with_name(f"{shard.name.partition('.')[0]}_stats.json")


def _write_statistics(shard: Path, output: Path) -> None:
    if not _statistics(shard).is_file():
        return
    shutil.copyfile(_statistics(shard), _statistics(output))
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        counts = json.loads(_statistics(shard).read_bytes())
        table = side_table(output) if is_tar(output) else output
        outcomes = pq.read_table(table, columns=["status"])["status"].to_pylist()
        counts["count"], counts["successes"] = len(outcomes), outcomes.count("success")
        counts["status_dict"]["success"] = counts["successes"]
        _statistics(output).write_text(json.dumps(counts, indent=4), encoding="utf-8")
