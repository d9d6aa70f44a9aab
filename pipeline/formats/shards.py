"""Shards, which hold their photos themselves: a file, a folder or a brace pattern of them."""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

from braceexpand import braceexpand

from ..core.errors import InputError, bullet_list
from ..core.files import atomic_file
from ..core.progress import progress_bar
from ..pairs.copies import Miniatures
from ..pairs.photos import PHOTO_SUFFIXES, suffix_of
from ..pairs.shard_files import JSON_ENDINGS, TABLE_ENDINGS, is_tar, version_of
from ..pairs.source import Inspection
from ..pairs.table_files import schema_of
from ..pairs.tar_files import DAMAGE
from . import base64_shard, table_shard
from .folder import METADATA_FILES
from .labels import SPLIT_NAMES, labelled
from .records import Document, Hints, Record, RevisionQueue, check_unchanged, joined_cells
from .shard_survey import format_of, survey
from .shard_writing import arrange_shards, side_files, write_folder, write_shard
from .sidecars import SIDECAR_SUFFIXES
from .table_shard import names_files, picture_column
from .tar_shard import side_table

DAMAGE_NOTE = "Left out the rest of a damaged shard"
MOST_SHARDS = 100_000
_SPLIT_IN_A_NAME = re.compile(rf"({'|'.join(SPLIT_NAMES)})[-_.]")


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
        candidates, closed = _candidates_under(source) if is_alone else ([], [])
        shards = _without_side_tables(candidates, hints)
        return shards + closed if shards else []  # a closed folder counts as a damaged shard
    is_base64 = source.suffix.lower() in JSON_ENDINGS and source.is_file()
    is_base64 = is_base64 and base64_shard.holds_pictures(source, hints)
    if source.is_file() and not (is_tar(source) or is_base64):
        with suppress(*DAMAGE):
            is_table = is_alone and source.suffix.lower() in TABLE_ENDINGS
            if is_table and _holds_pictures(source, hints) and not names_files(source, hints):
                return [source]
        return []
    shards = [source] if source.is_file() else _expanded(source)
    if shards and not is_alone:
        raise InputError(f"Shards such as {source} hold their own photos. Leave out --images.")
    return shards


def _is_candidate(path: Path) -> bool:
    is_a_cache = path.match("cache-*.arrow")  # which `datasets` leaves beside the data
    return is_tar(path) or (path.suffix.lower() in TABLE_ENDINGS and not is_a_cache)


def _holds_pictures(path: Path, hints: Hints) -> bool:
    return picture_column(schema_of(path), hints) is not None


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


def _candidates_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """And the folders that may not be read. None where photos and captions lie there as files."""
    found, errors, has_photos, has_captions = [], list[OSError](), False, False
    for place, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = [name for name in folders if not name.startswith((".", "lost+found"))]
        for name in (name for name in names if not name.startswith(".")):
            has_photos |= suffix_of(name) in PHOTO_SUFFIXES
            has_captions |= suffix_of(name) in SIDECAR_SUFFIXES or name in METADATA_FILES
            if has_photos and has_captions:
                return [], []
            if _is_candidate(path := Path(place, name)):
                found.append(path)
    # As a pattern would list them: 9.tar before 10.tar.
    found.sort(key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()))
    return found, [Path(error.filename) for error in errors]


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
            versions[shard], found = version_of(shard), survey(shard, hints)
            prefix, counts[shard] = shard.relative_to(folder).as_posix(), len(found.records)
            for record, check in zip(found.records, found.checks, strict=True):
                name = f"{prefix}/{record.image}"
                records.append(record._replace(image=name, split=record.split or splits[shard]))
                if any(check):
                    inspection.add(name, check)
            if found.damage:
                damaged[shard] = f"{prefix}, after {len(found.records)} pair(s): {found.damage}"
            bar.update()
    _refuse_useless(source, records, inspection, list(damaged.values()))

    def write(output: Path, queue: RevisionQueue) -> None:
        if damaged:
            causes = bullet_list([*damaged.values()])
            raise InputError(f"Nothing was written, since shards cannot be read whole:{causes}")

        def write_one(shard: Path, file: IO[bytes], side: Path | None) -> None:
            check_unchanged(shard, versions[shard])
            write_shard(shard, hints, file, list(islice(queue, counts[shard])), side)

        if is_written_as_a_file(source, output):
            with atomic_file(output) as file:
                write_one(source, file, None)
        else:
            write_folder(folder, shards, write_one, output, with_descriptions=source.is_dir())

    has_rows = not (damaged or any(map(is_tar, shards)))
    document = Document(
        records,
        shards,
        write,
        notes=[f"{DAMAGE_NOTE}: {cause}." for cause in damaged.values()],
        inspection=inspection,
        damaged=list(damaged.values()),
        columns=_column_names(next(shard for shard in shards if counts[shard]), hints),
        other_cells=joined_cells([(counts[s], partial(_other_cells, s, hints)) for s in shards]),
        side_files=side_files(folder, shards),
        arrange=partial(arrange_shards, versions, hints) if has_rows else None,
    )
    return labelled(document, hints)


def _column_names(shard: Path, hints: Hints) -> list[str]:
    return table_shard.columns_of(shard, hints).names if format_of(shard) is table_shard else []


def _other_cells(shard: Path, hints: Hints, wanted: Collection[int]) -> dict[int, dict[str, str]]:
    cells, start, waiting = {}, 0, set(wanted)
    for columns, row in format_of(shard).rows_of(shard, hints):
        count = len(columns.records(row, ""))
        for at in waiting.intersection(range(start, start + count)):
            cells[at] = columns.other_cells(row, at - start)
        if len(cells) == len(waiting):
            break
        start += count
    return cells


def is_written_as_a_file(source: Path, output: Path) -> bool:
    """One shard may be cleaned into one file of its kind. Otherwise shards go into a folder."""
    return source.is_file() and output.suffix.lower() == source.suffix.lower()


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
    found = {shard: _SPLIT_IN_A_NAME.match(shard.name.lower()) for shard in shards}
    named = {shard: SPLIT_NAMES[match[1]] if match else "" for shard, match in found.items()}
    kinds = set(named.values()) - {""}
    return named if "train" in kinds and len(kinds) > 1 else dict.fromkeys(shards, "")
