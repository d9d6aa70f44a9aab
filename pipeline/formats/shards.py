"""Shards, which hold their photos themselves: a file, a folder or a brace pattern of them."""

import json
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow.parquet as pq
from braceexpand import braceexpand

from ..core.errors import InputError, bullet_list
from ..core.files import atomic_folder
from ..core.progress import progress_bar
from ..pairs.copies import Miniatures
from ..pairs.photos import PHOTO_SUFFIXES, suffix_of
from ..pairs.shard_files import DAMAGE, is_tar
from ..pairs.source import Inspection
from .folder import METADATA_FILES, SIDECAR_SUFFIXES
from .parquet_shard import names_files, picture_column
from .records import Document, Hints, Record, RevisionQueue
from .shard_survey import format_of, survey
from .tar_shard import side_table

DAMAGE_NOTE = "Left out the rest of a damaged shard"
MOST_SHARDS = 100_000
_SPLIT_IN_A_NAME = re.compile(r"(?i)(train|validation|valid|val|dev|test)[-_.]")


def own_folder(source: Path) -> Path:
    """The folder from which a file's or a pattern's photos are named."""
    if source.is_dir():
        return source
    fixed = (folder for folder in source.parents if "{" not in str(folder) or folder.is_dir())
    return next(fixed, source)


def find_shards(source: Path, photo_folder: Path, hints: Hints) -> list[Path]:
    """Empty where `source` is an ordinary caption file or folder."""
    is_alone = photo_folder.resolve() == own_folder(source).resolve()
    if source.is_dir():
        return _without_side_tables(_candidates_under(source), hints) if is_alone else []
    if source.is_file() and not is_tar(source):
        with suppress(*DAMAGE):
            is_table = is_alone and source.suffix.lower() == ".parquet"
            if is_table and _holds_pictures(source, hints) and not names_files(source, hints):
                return [source]
        return []
    shards = [source] if source.is_file() else _expanded(source)
    if shards and not is_alone:
        raise InputError(f"Shards such as {source} hold their own photos. Leave out --images.")
    return shards


def _is_candidate(path: Path) -> bool:
    return is_tar(path) or path.suffix.lower() == ".parquet"


def _holds_pictures(path: Path, hints: Hints) -> bool:
    return picture_column(pq.read_schema(path), hints) is not None


def _expanded(pattern: Path) -> list[Path]:
    try:
        shards = [
            *dict.fromkeys(map(Path, islice(braceexpand(pattern.as_posix()), MOST_SHARDS + 1)))
        ]
    except ValueError:  # the braces do not pair up
        return []
    if len(shards) > MOST_SHARDS:
        raise InputError(f"{pattern} names more than the limit of {MOST_SHARDS:,} shards.")
    return shards if all(map(_is_candidate, shards)) and any(map(Path.is_file, shards)) else []


def _candidates_under(folder: Path) -> list[Path]:
    """None at all where photos and captions lie there as files, beside an archive or not."""
    found, has_photos, has_captions = [], False, False
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in (name for name in names if not name.startswith(".")):
            has_photos |= suffix_of(name) in PHOTO_SUFFIXES
            has_captions |= suffix_of(name) in SIDECAR_SUFFIXES or name in METADATA_FILES
            if has_photos and has_captions:
                return []
            if _is_candidate(path := Path(place, name)):
                found.append(path)
    # As a pattern would list them: 9.tar before 10.tar.
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()))


def _without_side_tables(candidates: list[Path], hints: Hints) -> list[Path]:
    sides = {side_table(path) for path in candidates if is_tar(path)}

    def is_shard(path: Path) -> bool:
        try:
            return is_tar(path) or (path not in sides and _holds_pictures(path, hints))
        except DAMAGE:  # it will be named
            return True

    return list(filter(is_shard, candidates))


def read_shards(source: Path, shards: Sequence[Path], hints: Hints) -> Document:
    folder, splits = own_folder(source), _splits_by_name(shards)
    records, counts, damaged = list[Record](), dict[Path, int](), dict[Path, str]()
    versions, inspection = dict[Path, object](), Inspection({}, Miniatures(), {}, set())
    with progress_bar("Reading shards", len(shards), "shard") as bar:
        for shard in shards:
            versions[shard], found = _version(shard), survey(shard, hints)
            prefix, counts[shard] = shard.relative_to(folder).as_posix(), len(found.records)
            for record, look in zip(found.records, found.looks, strict=True):
                name = f"{prefix}/{record.image}"
                records.append(record._replace(image=name, split=record.split or splits[shard]))
                if any(look):
                    inspection.add(name, look)
            if found.damage:
                damaged[shard] = f"{prefix}, after {len(found.records)} pair(s): {found.damage}"
            bar.update()
    _refuse_useless(source, records, inspection, list(damaged.values()))

    def write_one(shard: Path, output: Path, queue: RevisionQueue) -> None:
        if _version(shard) != versions[shard]:
            raise InputError(f"{shard} changed after it was read. Run the whole command again.")
        revisions = list(islice(queue, counts[shard]))
        format_of(shard).write_revised(shard, hints, output, left := iter(revisions))
        if list(left):
            raise InputError(f"{shard} could not be read again. Run the whole command again.")
        _write_statistics(shard, output)

    def write(output: Path, queue: RevisionQueue) -> None:
        if is_written_as_a_file(source, output):
            with tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as scratch:
                write_one(source, Path(scratch, source.name), queue)
                Path(scratch, source.name).replace(output)
            return
        with atomic_folder(output) as new, progress_bar("Writing", len(shards), "shard") as bar:
            for shard in shards:
                if counts[shard] or shard not in damaged:
                    (copy := new / shard.relative_to(folder)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    write_one(shard, copy, queue)
                bar.update()

    notes = [f"{DAMAGE_NOTE}: {cause}." for cause in damaged.values()]
    return Document(records, shards, write, notes, (), inspection, list(damaged.values()))


def is_written_as_a_file(source: Path, output: Path) -> bool:
    """One shard may be cleaned into one file of its kind. Otherwise shards go into a folder."""
    return source.is_file() and output.suffix.lower() == source.suffix.lower()


def _version(shard: Path) -> object:
    return ((stat := shard.stat()).st_size, stat.st_mtime_ns) if shard.exists() else None


def _refuse_useless(
    source: Path, records: Sequence[Record], inspection: Inspection, damaged: Sequence[str]
) -> None:
    if not records:
        raise InputError(f"{source} holds no pair that can be read.{bullet_list(damaged)}")
    if not (inspection.digests or inspection.causes):
        raise InputError(f"{source} holds no pictures.")
    if not any(record.caption for record in records):
        raise InputError(
            f"{source} holds no captions. Name their field, or their files' ending, with "
            "--caption-column (caption_column in params.yaml)."
        )


def _splits_by_name(shards: Sequence[Path]) -> dict[Path, str]:
    """As in train-00000-of-00009.parquet, where there are other splits too."""
    named = {s: m[1].lower() if (m := _SPLIT_IN_A_NAME.match(s.name)) else "" for s in shards}
    kinds = set(named.values()) - {""}
    return named if "train" in kinds and len(kinds) > 1 else dict.fromkeys(shards, "")


def _write_statistics(shard: Path, output: Path) -> None:
    """img2dataset's, from which loaders learn a shard's size."""
    name = f"{shard.name.partition('.')[0]}_stats.json"
    with suppress(FileNotFoundError, ValueError, KeyError):
        counts = json.loads(shard.with_name(name).read_bytes())
        table = side_table(output) if is_tar(output) else output
        outcomes = pq.read_table(table, columns=["status"])["status"].to_pylist()
        counts["count"], counts["successes"] = len(outcomes), outcomes.count("success")
        counts["status_dict"]["success"] = counts["successes"]
        output.with_name(name).write_text(json.dumps(counts, indent=4), encoding="utf-8")
