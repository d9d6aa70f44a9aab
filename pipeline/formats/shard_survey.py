"""One pass over a shard: its captions, and its pictures' hashes and miniatures. It is stored."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import first_line
from ..core.files import atomic_file, text_digest
from ..core.processes import prefetched
from ..core.store_folder import mark_used, note_name, store_root, take_lease
from ..pairs.shard_files import JSON_ENDINGS, is_tar
from ..pairs.source import PhotoCheck, check_photo
from ..pairs.tar_files import DAMAGE
from . import base64_shard, table_shard, tar_shard
from .records import LONGEST_CAPTION, Hints, Record, Sample

VERSION = 4  # raise it when a shard would be read otherwise
SAMPLES_AHEAD = 16


class Survey(NamedTuple):
    records: list[Record]  # with names within the shard
    checks: list[PhotoCheck]  # for each record. It is empty where there is no picture
    damage: str = ""  # why the rest of the shard could not be read


def format_of(shard: Path) -> ModuleType:
    if shard.suffix.lower() in JSON_ENDINGS:
        return base64_shard
    return tar_shard if is_tar(shard) else table_shard


def survey_file(shard: Path, hints: Hints) -> Path:
    stat = shard.stat()
    identity = [str(shard.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    columns = [hints.image_column, hints.caption_column, hints.group_column]
    return (
        store_root()
        / "shards/surveys"
        / f"{text_digest(repr([VERSION, identity, columns]))[:32]}.parquet"
    )


def survey(shard: Path, hints: Hints) -> Survey:
    try:
        file = survey_file(shard, hints)
    except OSError as error:
        return Survey([], [], str(error.strerror))
    take_lease(store_root())
    with suppress(*DAMAGE, KeyError):
        mark_used(file)
        return _load(file, shard)
    if not (found := _read(shard, hints)).damage:  # which may pass, as on a network's disk
        with suppress(OSError):
            _save(file, found, shard)
    return found


def _read(shard: Path, hints: Hints) -> Survey:
    records, checks, damage = list[Record](), list[PhotoCheck](), list[str]()

    def samples() -> Iterator[Sample]:
        try:
            yield from format_of(shard).read_samples(shard, hints)
        except DAMAGE as error:
            damage.append(first_line(error).removesuffix(":"))

    def check(sample: Sample) -> tuple[Sample, PhotoCheck]:
        if sample.picture is None:
            return sample, PhotoCheck(cause=sample.cause)
        return sample, check_photo(sample.picture, sample.records[0].image)

    with ThreadPoolExecutor() as pool:
        for sample, seen in prefetched(check, samples(), pool, SAMPLES_AHEAD):
            records += map(_as_text, sample.records)
            checks += [seen] * len(sample.records)
    return Survey(records, checks, *damage)


def _as_text(record: Record) -> Record:
    """One endless or half-spelt caption must not stop a million others."""
    cells = record._replace(caption=record.caption[:LONGEST_CAPTION])
    return Record(*(cell.encode(errors="replace").decode() for cell in cells))


def _save(file: Path, found: Survey, shard: Path) -> None:
    columns = {name: [getattr(r, name) for r in found.records] for name in Record._fields}
    columns["origin"] = [origin.removeprefix(str(shard)) for origin in columns["origin"]]
    columns |= {
        name: [getattr(check, name) for check in found.checks] for name in PhotoCheck._fields
    }
    with atomic_file(file) as opened:
        pq.write_table(pa.table(columns), opened, write_page_checksum=True)
    note_name(file.parents[1], "what was read from shards")


def _load(file: Path, shard: Path) -> Survey:
    columns = pq.ParquetFile(file, page_checksum_verification=True).read().to_pydict()
    columns["origin"] = [f"{shard}{place}" for place in columns["origin"]]
    records = list(map(Record, *(columns[name] for name in Record._fields)))
    return Survey(records, list(map(PhotoCheck, *(columns[name] for name in PhotoCheck._fields))))
