"""A WebDataset tar. Neighbouring files whose names agree up to the first dot are one sample.

The `webdataset` library is not used, since it gives neither the members' headers, which a copy
keeps, nor word of a tar that is cut off between two members.
"""

import copy
import io
import json
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ..core.progress import tell
from ..pairs.photos import suffix_of
from ..pairs.shard_files import DAMAGE, content_of, is_compressed, tar_members, until_damaged
from .folder import SIDECAR_SUFFIXES
from .parquet import with_changes
from .photo_names import ANY_PHOTO_SUFFIXES
from .records import Hints, RevisionQueue, Sample
from .tables import Columns, Row, caption_columns

NAME, TEXT = "photo in the tar", "caption"  # keys of a sample as a row


class Member(NamedTuple):
    name: str
    header: tarfile.TarInfo
    content: bytes


def _key_and_ending(path: str) -> tuple[str, str]:
    folder, slash, name = path.rpartition("/")
    stem, dot, ending = name.partition(".")
    return folder + slash + stem, dot + ending


@lru_cache(64)
def _columns(shard: Path, names: tuple[str, ...], hints: Hints) -> Columns:
    """A sample that lacks a field has it empty."""
    captions = () if caption_columns(names, hints) else (hints.caption_column or TEXT,)
    group = (hints.group_column,) if hints.group_column not in (None, *names) else ()
    return Columns(shard, [*names, *captions, *map(str, group)], replace(hints, image_column=NAME))


class TarSample:
    def __init__(self, key: str, members: dict[str, Member], shard: Path, hints: Hints) -> None:
        """`members` is by ending, in lower case."""
        self.key, self.members = key, members
        pictures = [e for e in members if suffix_of(f"a{e}") in ANY_PHOTO_SUFFIXES]
        self.picture = members[min(pictures, key=len)] if pictures else None  # not .mask.png
        self._about: dict[str, Any] = {}
        with suppress(KeyError, ValueError, TypeError, RecursionError):
            self._about = {**json.loads(members[".json"].content)}
        named = [f".{hints.caption_column.lower()}"] if hints.caption_column else SIDECAR_SUFFIXES
        self._text_ending = next((ending for ending in named if ending in members), None)

        self.row = self._about | {NAME: self.picture.name if self.picture else key}
        if self._text_ending:
            text = members[self._text_ending].content.decode("utf-8-sig", errors="replace")
            self.row[TEXT], hints = text, replace(hints, caption_column=TEXT)
        self.columns = _columns(shard, tuple(self.row), hints)
        self.is_pair = bool(self.picture) or any(name in self.row for name in self.columns.captions)

    def revised(self, changes: Row, key: str) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
        new, in_json = {}, dict(changes)
        if self._text_ending and changes:
            new[self._text_ending] = changes[TEXT].encode()
            if str(self._about.get(TEXT)).strip() != self.row[TEXT].strip():  # img2dataset has both
                in_json = {}
        if in_json.keys() & self._about.keys():
            new[".json"] = json.dumps(self._about | in_json, indent=4).encode()
        elif in_json and not self._text_ending:  # it had no caption at all
            new[SIDECAR_SUFFIXES[0]] = str(next(iter(in_json.values()))).encode()
        for ending in self.members | new:
            old = self.members.get(ending)
            header = copy.copy((old or next(iter(self.members.values()))).header)
            content = new[ending] if ending in new or not old else old.content
            header.name = key + (_key_and_ending(header.name)[1] if old else ending)
            header.size = len(content)
            header.pax_headers = {
                k: v for k, v in header.pax_headers.items() if k not in ("path", "size")
            }
            yield header, content


def _samples(tar: tarfile.TarFile, shard: Path, hints: Hints) -> Iterator[TarSample]:
    """Where the tar is damaged, its last sample may lack a part, and is not given."""
    key, members = "", dict[str, Member]()
    for name, header in tar_members(tar):
        own_key, ending = _key_and_ending(header.name)
        if not own_key.rpartition("/")[2]:  # macOS puts a hidden ._NAME before each file
            continue
        if members and (own_key != key or ending.lower() in members):
            yield TarSample(key, members, shard, hints)
            members = {}
        key, members[ending.lower()] = own_key, Member(name, header, content_of(tar, header))
    if members:
        yield TarSample(key, members, shard, hints)


def read_samples(shard: Path, hints: Hints) -> Iterator[Sample]:
    with tarfile.open(shard) as tar:
        for sample in (own for own in _samples(tar, shard, hints) if own.is_pair):
            records = sample.columns.records(sample.row, f"{shard}, sample {sample.key}")
            yield Sample(records, sample.picture and sample.picture.content)


def write_revised(shard: Path, hints: Hints, output: Path, queue: RevisionQueue) -> None:
    """Of a damaged shard, the part that `read_samples` gives. Its side table follows suit."""
    revised: dict[str, list[Row]] = {}
    with (
        tarfile.open(shard) as tar,
        tarfile.open(output, "w:gz") if is_compressed(tar) else tarfile.open(output, "w") as copied,
    ):
        for sample in until_damaged(_samples(tar, shard, hints)):
            revised[sample.key] = []
            for changes in sample.columns.revised(sample.row, queue) if sample.is_pair else [{}]:
                # A photo that gains a second caption becomes a second sample.
                key = sample.key + (f"_{n}" if (n := len(revised[sample.key])) else "")
                revised[sample.key].append({**changes, "key": key} if n else changes)
                for header, content in sample.revised(changes, key):
                    copied.addfile(header, io.BytesIO(content))
    if (side := side_table(shard)).is_file():
        _write_side_table(side, side_table(output), revised)


def side_table(shard: Path) -> Path:
    """img2dataset's, with a row for each download, the failed ones included."""
    return shard.with_name(f"{shard.name.rpartition('.t')[0]}.parquet")


def _write_side_table(source: Path, output: Path, revised: dict[str, list[Row]]) -> None:
    try:
        table = pq.read_table(source)
        keys = table["key"].to_pylist()
    except (KeyError, *DAMAGE):
        tell(f"Warning: {source} has no readable column `key`, so it is copied as it is.")
        shutil.copyfile(source, output)
        return
    kept = [(n, changes) for n, key in enumerate(keys) for changes in revised.get(str(key), [{}])]
    batches = [with_changes(batch, kept) for batch in table.combine_chunks().to_batches()]
    pq.write_table(pa.Table.from_batches(batches, table.schema), output)
