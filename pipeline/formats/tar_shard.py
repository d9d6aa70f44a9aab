"""A tar of pictures and captions, as WebDataset or plain `tar cf` makes it.

The `webdataset` library is not used, since it gives neither the members' headers, which a copy
keeps, nor word of a tar that is cut off between two members.
"""

import copy
import io
import shutil
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, NamedTuple

from ..core.progress import tell
from ..pairs.table_files import batches_of
from ..pairs.tar_files import DAMAGE, Archive, Member
from . import exact_json
from .cells import Row
from .parquet import ROWS_AT_ONCE, Kept, write_like
from .records import Hints, Revision, Sample
from .sidecars import SIDECAR_SUFFIXES
from .tables import Columns
from .tar_samples import TEXT, TarSample, samples_in


class Copy(NamedTuple):
    """A member as it is written."""

    member: Member
    name: str
    content: bytes | None = None  # where it changes


def read_samples(shard: Path, hints: Hints) -> Iterator[Sample]:
    with closing(Archive(shard)) as tar:
        damage = tar.damage
        for sample in samples_in(tar, shard, hints):
            if sample.fault:
                damage = damage or sample.fault
                continue
            records = sample.columns.records(sample.row, f"{shard}, sample {sample.key}")
            cause = tar.obstacle(sample.picture) if sample.picture else ""
            picture = tar.read(sample.picture) if sample.picture and not cause else None
            yield Sample(records, picture, cause)
        if damage:
            raise tarfile.ReadError(damage)


def rows_of(shard: Path, hints: Hints) -> Iterator[tuple[Columns, Row]]:
    with closing(Archive(shard)) as tar:
        for sample in samples_in(tar, shard, hints):
            if not sample.fault:
                yield sample.columns, sample.whole_row()


def write_revised(
    shard: Path,
    hints: Hints,
    file: IO[bytes],
    revisions: Sequence[Revision],
    new_side_table: Path | None = None,
) -> None:
    """Every member keeps its place and its header, and a further sample follows its original."""
    if all(revision is None for revision in revisions):
        with shard.open("rb") as unchanged:
            shutil.copyfileobj(unchanged, file)
        if new_side_table:
            shutil.copyfile(side_table(shard), new_side_table)
        return
    queue, revised = iter(revisions), dict[str, list[Row]]()
    with closing(Archive(shard)) as tar:
        if tar.damage:
            raise tarfile.ReadError(tar.damage)
        in_place = {member.number: Copy(member, member.header.name) for member in tar.members}
        after = defaultdict[int, list[Copy]](list)
        taken = {member.path.rpartition(".")[0] for member in tar.members}
        for sample in samples_in(tar, shard, hints):
            if (rows := sample.columns.revised(sample.row, queue)) == [{}]:
                continue
            numbers, revised[sample.key] = [m.number for m in sample.members.values()], []
            for number in numbers:
                del in_place[number]
            for turn, changes in enumerate(rows):
                # A photo that gains a second caption becomes a second sample.
                tag = f"_{turn}" if turn else ""
                while tag and sample.key + tag in taken:
                    tag += "_"
                revised[sample.key].append({**changes, "key": sample.key + tag})
                for own in _copies(sample, changes, tag):
                    if turn or own.member.number in in_place:
                        after[max(numbers)].append(own)
                    else:
                        in_place[own.member.number] = own
        with tarfile.open(fileobj=file, mode=f"w:{tar.compression}") as copied:  # type: ignore[call-overload]
            for number in range(len(tar.members)):
                for own in filter(None, [in_place.get(number), *after.get(number, ())]):
                    _add(copied, own, tar, in_place)
    if new_side_table:
        _write_side_table(side_table(shard), new_side_table, revised, revisions)


def _copies(sample: TarSample, changes: Row, tag: str) -> Iterator[Copy]:
    new, in_json = {}, dict(changes)
    if sample.text_ending and changes:
        new[sample.text_ending] = changes[TEXT].encode()
        if str(sample.about.get(TEXT)).strip() != sample.row[TEXT].strip():  # img2dataset has both
            in_json = {}
    if in_json.keys() & sample.about.keys():
        new[".json"] = exact_json.dumps(sample.about | in_json, indent=4).encode()
    elif in_json and not sample.text_ending:  # it had no caption at all
        new[SIDECAR_SUFFIXES[0]] = str(next(iter(in_json.values()))).encode()
    first_ending, first = next(iter(sample.members.items()))
    key = first.header.name[: len(first.header.name) - len(first_ending)] + tag
    for ending, member in sample.members.items():
        as_written = member.header.name[len(member.header.name) - len(ending) :]
        yield Copy(member, key + as_written if tag else member.header.name, new.pop(ending, None))
    for ending, content in new.items():
        yield Copy(first, key + ending, content)


def _add(copied: tarfile.TarFile, own: Copy, tar: Archive, in_place: dict[int, Copy]) -> None:
    """A link stays one, unless what it leads to goes or changes."""
    header, (_, *targets) = copy.copy(own.member.header), (chain := tar.chain(own.member))
    header.name = own.name
    header.pax_headers = {
        key: value
        for key, value in header.pax_headers.items()
        if key not in ("path", "linkpath", "size") and not key.startswith("GNU.sparse")
    }
    holds = all(t.number in in_place and in_place[t.number].content is None for t in targets)
    if own.content is None and not header.isfile() and (holds or not chain[-1].header.isfile()):
        copied.addfile(header)
        return
    if header.issym():
        header.mode = chain[-1].header.mode
    header.type, header.linkname = tarfile.REGTYPE, ""
    header.size = chain[-1].header.size if own.content is None else len(own.content)
    copied.addfile(
        header, tar.stream(chain[-1]) if own.content is None else io.BytesIO(own.content)
    )


def side_table(shard: Path) -> Path:
    """img2dataset's, with a row for each download, the failed ones included."""
    return shard.with_name(f"{shard.name.rpartition('.t')[0]}.parquet")


def _write_side_table(
    source: Path,
    output: Path,
    revised: dict[str, list[Row]],
    revisions: Sequence[Revision],
) -> None:
    def kept(keys: list[object]) -> Kept:
        return [
            (number, {name: new for name, new in changes.items() if new != str(key)})
            for number, key in enumerate(keys)
            for changes in revised.get(str(key), [{}])
        ]

    try:
        with output.open("wb") as file:
            batches = ((b, kept(b["key"].to_pylist())) for b in batches_of(source, ROWS_AT_ONCE))
            write_like(source, file, batches, revisions)
    except (KeyError, *DAMAGE):
        shutil.copyfile(source, output)
        tell(f"Warning: {source} has no readable column `key`, so it is copied as it is.")
