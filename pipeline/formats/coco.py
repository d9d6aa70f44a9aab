"""COCO's caption annotations, in which nocaps and VizWiz come too."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from ..core.errors import InputError, bullet_list
from ..core.params import existing_root
from ..pairs.source import Pair, Source
from ..pairs.splits import draw_split
from .cells import Row, other_than
from .dataset import children, named_file, only_file, refuse_empty_captions
from .json_file import Filled, Id, JsonFile, Text, load_json
from .karpathy import Karpathy, is_karpathys
from .labels import NO_GROUPS, label_cells, label_columns, labelled
from .own_splits import complete_splits
from .photo_names import plain_number
from .records import Document, Hints, Record, RevisionQueue, flag_notes
from .tables import flag_of, named

LAYOUT = "COCO's caption layout"


class Photo(TypedDict):
    id: Id
    file_name: NotRequired[Filled]


class Caption(TypedDict):
    image_id: Id
    caption: Text


class Annotations(TypedDict):
    images: list[Photo]
    annotations: list[Caption]


class PhotoInADomain(TypedDict):
    domain: NotRequired[Annotated[str, StringConstraints(pattern=r"^\w[\w -]{0,50}$")]]


class Domains(TypedDict):  # nocaps'
    images: list[PhotoInADomain]


def is_cocos(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations"} <= content.keys()


def read_coco(file: JsonFile, hints: Hints) -> Document:
    annotations, images = file.content["annotations"], file.content["images"]
    name_key = _key(file, "images", hints.image_column, "file_name")
    text_key = _key(file, "annotations", hints.caption_column, "caption")
    usual = {
        "images": _renamed(images, name_key, "file_name"),
        "annotations": _renamed(annotations, text_key, "caption"),
    }
    parsed, problems = file._replace(content=usual).validated(Annotations, LAYOUT), []
    photos, first = parsed["images"], dict[str, int]()
    for number, photo in enumerate(photos):
        if (earlier := first.setdefault(photo["id"], number)) != number:
            problems.append(f"images[{number}]: images[{earlier}] has the same id")
    by_number = {plain_number(own_id) or own_id: number for own_id, number in first.items()}

    def whole_row(number: int) -> Row:
        photo = {} if (owner := owners[number]) is None else images[owner]
        return {**photo, **annotations[number]}

    records, owners = [], list[int | None]()
    for number, row in enumerate(parsed["annotations"]):
        own_id = row["image_id"]
        owners.append(owner := first.get(own_id, by_number.get(plain_number(own_id) or own_id)))
        if owner is None:
            problems.append(f"annotations[{number}]: no image has the id {own_id}")
        image = own_id if owner is None else photos[owner].get("file_name", own_id)
        origin, flag = f"{file.path}, annotations[{number}]", flag_of(annotations[number])
        cells = whole_row(number)
        labels = label_cells(cells, label_columns(cells, hints))
        records.append(Record(image, row["caption"], origin, id=own_id, flag=flag, labels=labels))

    def write(output: Path, queue: RevisionQueue) -> None:
        rows, kept, emptied = annotations, [], set(owners)
        new_ids = count(1 + max((r["id"] for r in rows if isinstance(r.get("id"), int)), default=0))
        for row, owner in zip(rows, owners, strict=True):
            if (revision := next(queue)) is None:
                kept.append(row)
            for turn, text in enumerate(revision or ()):
                kept.append(
                    row | {text_key: text} | ({"id": next(new_ids)} if turn and "id" in row else {})
                )
            if revision is None or revision:
                emptied.discard(owner)
        left = [photo for n, photo in enumerate(images) if n not in emptied]
        file.write_like(output, file.content | {"images": left, "annotations": kept})

    def other_cells(rows: Collection[int]) -> dict[int, dict[str, str]]:
        return {row: other_than(whole_row(row), "id", "image_id", *names) for row in rows}

    bare = len(set(first.values()) - set(owners))
    notes = [f"Left out {bare} photo(s) of {file.path.name} that have no captions."] if bare else []
    names = [name_key, text_key]
    return Document(
        records, [file.path], write, notes, problems, columns=names, other_cells=other_cells
    )


def _key(file: JsonFile, part: str, asked: str | None, usual: str) -> str:
    if not asked or not isinstance(rows := file.content[part], list):
        return usual
    keys = [*dict.fromkeys(str(key) for row in rows if isinstance(row, dict) for key in row)]
    if not (found := named(asked, keys)):
        raise InputError(
            f"{file.path} has no key {asked!r} in its {part}. Their keys: {', '.join(keys[:50])}."
        )
    return found[0]


def _renamed(rows: Any, key: str, usual: str) -> Any:
    if key == usual:
        return rows
    return [row | {usual: row.get(key)} if isinstance(row, dict) else row for row in rows]


class Coco(Karpathy):
    """Karpathy's split of COCO where the folder has it, and otherwise COCO's own files."""

    train_file: str | None = None
    seed: int = Field(default=0, ge=0)
    keep_copies_together: bool = False

    def read(self, name: str, scratch: Path) -> Source:
        if is_karpathys((file := load_json(self._file(name))).content):
            return self.karpathy_source(file, name)
        if (train_file := self._train_file(name, file.path)) is None:
            return self._whole(file, name)
        held_out = self._source(file, name, "val", lambda photo: draw_split(photo, self.seed, 0.5))
        return _joined(
            self._source(load_json(train_file), name, "train", lambda _: "train"), held_out
        )

    def read_test_set(self, name: str, scratch: Path) -> Source:
        if is_karpathys((file := load_json(self._file(name))).content):
            return self.karpathy_source(file, name).only("test")
        return self._source(file, name, "test", lambda _: "test")

    def _whole(self, file: JsonFile, name: str) -> Source:
        """With the splits that it gives, if any."""
        records = labelled(read_coco(file, Hints()), Hints(group_column=NO_GROUPS)).records
        splits, conflicts = complete_splits(records, self.seed)
        if conflicts:
            raise InputError(f"{len(conflicts)} conflict(s) of splits:{bullet_list(conflicts)}")
        whole = self._source(file, name, "", lambda photo: splits[photo].split)
        if any(record.split for record in records):
            return replace(
                whole, pairs=[p._replace(given=splits[p.image].given) for p in whole.pairs]
            )
        note = f"{file.path.name} has no splits, so a tenth each went to validation and test."
        return replace(whole, notes=[*whole.notes, note])

    def _file(self, name: str) -> Path:
        root, key = existing_root(name, self.root), f"datasets.{name}.file"
        if self.file:
            return named_file(root, self.file, key)
        folders = [root, *children(root, "annotations")]
        for pattern in ("dataset_coco.json", "captions_val*.json", "*cap*.json", "*.json"):
            if files := [file for folder in folders for file in children(folder, pattern)]:
                break
        return only_file(files, root, "dataset_coco.json or annotation file", key)

    def _train_file(self, name: str, file: Path) -> Path | None:
        if self.train_file:
            root = existing_root(name, self.root)
            return named_file(root, self.train_file, f"datasets.{name}.train_file")
        year = re.fullmatch(r"captions_val(\d*)\.json", file.name.lower())
        beside = children(file.parent, f"captions_train{year[1]}.json") if year else []
        return beside[0] if beside else None

    def _source(self, file: JsonFile, name: str, given: str, split: Callable[[str], str]) -> Source:
        document = read_coco(file, Hints())
        document.refuse_problems()
        counted = {row: record for row, record in enumerate(document.records) if not record.flag}
        if not counted:
            raise InputError(f"{file.path} has no annotations.")
        refuse_empty_captions([*counted.values()])
        pairs = [
            Pair(r.image, r.caption, split(r.image), r.origin, row, given)
            for row, r in counted.items()
        ]
        own = re.findall(r"(?:train|val|test)\d*", file.path.stem.lower())  # of captions_val2014
        folder, _ = self.locate(name, [*own, "images"], [pair.image for pair in pairs])
        labelled = zip(
            file.content["images"], file.validated(Domains, LAYOUT)["images"], strict=True
        )
        return Source(
            pairs,
            self.place(name, folder),
            [file.path],
            [*document.notes, *flag_notes(document.records)],
            ids={record.image: record.id for record in counted.values()},
            domains={p.get("file_name"): own["domain"] for p, own in labelled if "domain" in own},
            keep_copies_together=self.keep_copies_together,
        )


def _joined(training: Source, held_out: Source) -> Source:
    """With each photo named from the folder that both share, and the rows counted through."""
    first, second = training.place.photo_folder, held_out.place.photo_folder
    folder = next(parent for parent in (first, *first.parents) if second.is_relative_to(parent))
    pairs: list[Pair] = []
    ids: dict[str, str] = {}
    for part in (training, held_out):
        within = part.place.photo_folder.relative_to(folder)
        rows = pairs[-1].row + 1 if pairs else 0
        renamed = {image: (within / image).as_posix() for image in part.ids}
        if both := ids.keys() & renamed.values():
            raise InputError(f"{min(both)} is in both {training.files[0]} and {held_out.files[0]}.")
        pairs += [
            pair._replace(image=renamed[pair.image], row=rows + pair.row) for pair in part.pairs
        ]
        ids |= {renamed[image]: number for image, number in part.ids.items()}
    note = f"{held_out.files[0].name} was halved into validation and test."
    return replace(
        training,
        pairs=pairs,
        place=replace(training.place, photo_folder=folder),
        files=[*training.files, *held_out.files],
        notes=[*training.notes, *held_out.notes, note],
        ids=ids,
        domains={},
    )
