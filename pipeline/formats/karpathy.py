"""Karpathy's split files, such as dataset_coco.json and dataset_flickr30k.json."""

import re
from collections.abc import Collection
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from ..core.errors import InputError
from ..core.params import existing_root
from ..pairs.source import Pair, Source
from .cells import other_than
from .dataset import (
    FileLayout,
    children,
    named_file,
    only_file,
    photo_folder,
    refuse_empty_captions,
)
from .json_file import Filled, Id, JsonFile, Text, load_json
from .labels import label_cells, label_columns
from .records import Document, Hints, Record, RevisionQueue

PHOTO_FOLDERS = ["images", "flickr30k[-_]images", "flick*r8k_dataset"]
OWN_KEYS = ["filename", "filepath", "cocoid", "imgid", "sentids", "sentences"]
OWN_KEYS += ["raw", "tokens", "sentid"]

Split = Annotated[
    Literal["train", "restval", "val", "test"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]


class Sentence(TypedDict):
    raw: NotRequired[Text]
    tokens: NotRequired[list[Any]]


class Photo(TypedDict):
    filename: Filled
    split: Split
    filepath: NotRequired[Text]
    sentences: NotRequired[list[Sentence]]
    cocoid: NotRequired[Id]
    imgid: NotRequired[Id]


class Photos(TypedDict):
    images: list[Photo]


def is_karpathys(content: Any) -> bool:
    match content:
        case {"images": [{"filename": _}, *_] as photos} if "annotations" not in content:
            return any(isinstance(photo, dict) and "sentences" in photo for photo in photos)
    return False


def read_karpathy(file: JsonFile, hints: Hints) -> Document:
    photos, records = file.validated(Photos, "Karpathy's layout")["images"], []
    for number, photo in enumerate(photos):
        image = Path(photo.get("filepath", ""), photo["filename"]).as_posix()
        origin, own_id = f"{file.path}, images[{number}]", photo.get("cocoid") or photo.get("imgid")
        cells = file.content["images"][number]
        known = Record(image, "", origin, photo["split"], id=own_id or "")
        known = known._replace(labels=label_cells(cells, label_columns(cells, hints)))
        for sentence in photo.get("sentences", []):
            caption = sentence.get("raw") or " ".join(map(str, sentence.get("tokens", [])))
            records.append(known._replace(caption=caption))
    bare = sum(not photo.get("sentences") for photo in photos)
    notes = [f"Left out {bare} photo(s) that have no sentences."] if bare else []
    write, cells = partial(_write, file), partial(_other_cells, file)
    columns = ["filename", "sentences"]
    return Document(records, [file.path], write, notes, columns=columns, other_cells=cells)


def _other_cells(file: JsonFile, rows: Collection[int]) -> dict[int, dict[str, str]]:
    lines = [(photo, s) for photo in file.content["images"] for s in photo.get("sentences", [])]
    return {row: other_than(lines[row][0] | lines[row][1], *OWN_KEYS) for row in rows}


def _write(file: JsonFile, output: Path, queue: RevisionQueue) -> None:
    photos, kept = file.content["images"], []
    used = (line.get("sentid") for photo in photos for line in photo.get("sentences", []))
    new_ids = count(1 + max((number for number in used if isinstance(number, int)), default=0))
    for photo in photos:
        sentences = []
        for sentence in photo.get("sentences", []):
            if (revision := next(queue)) is None:
                sentences.append(sentence)
            for turn, text in enumerate(revision or ()):
                tokens = re.findall(r"\w+", text.lower()) if "raw" in sentence else text.split()
                new: dict[str, Any] = {"raw": text, "tokens": tokens}
                new |= {"sentid": next(new_ids)} if turn else {}
                changed = {key: value for key, value in new.items() if key in sentence}
                sentences.append(sentence | (changed or {"raw": text}))
        if sentences == photo.get("sentences", []):
            kept.append(photo)
        elif sentences:
            ids = {"sentids": [line.get("sentid") for line in sentences]}
            kept.append(photo | {"sentences": sentences} | (ids if "sentids" in photo else {}))
    file.write_like(output, file.content | {"images": kept})


class Karpathy(FileLayout):
    file: str | None = None
    photos: str | None = None

    def read(self, name: str, scratch: Path) -> Source:
        root, key = existing_root(name, self.root), f"datasets.{name}.file"
        if self.file:
            file = named_file(root, self.file, key)
        else:
            files = children(root, f"dataset_{name}.json") or children(root, "dataset_*.json")
            file = only_file(files, root, "dataset_*.json", key)
        return self.karpathy_source(load_json(file), name)

    def karpathy_source(self, file: JsonFile, name: str) -> Source:
        document = read_karpathy(file, Hints())
        if not (records := document.records):
            raise InputError(f"{file.path} has no photo with sentences.")
        nested = [record.image for record in records]  # in their `filepath` folders, or all in one
        flat = [PurePosixPath(image).name for image in nested]
        folder, images = self.locate(name, PHOTO_FOLDERS, nested, flat)

        pairs: list[Pair] = []
        first: dict[str, Pair] = {}
        for row, (image, record) in enumerate(zip(images, records, strict=True)):
            split = "train" if record.split == "restval" else record.split
            pairs.append(pair := Pair(image, record.caption, split, record.origin, row, split))
            if first.setdefault(image, pair).split != split:
                other = first[image].origin.rpartition(", ")[2]
                raise InputError(f"{record.origin}: {image} is also in another split ({other}).")
        refuse_empty_captions(records)
        ids = {image: record.id for image, record in zip(images, records, strict=True)}
        return Source(pairs, self.place(name, folder), [file.path], document.notes, ids)

    def locate(self, name: str, usual: list[str], *namings: list[str]) -> tuple[Path, list[str]]:
        """The photos' folder, and the first of the ways to name them that it bears out."""
        base = existing_root(name, self.root) / Path(self.photos or "").expanduser()
        for images in namings:
            if folder := photo_folder(base, usual, [*dict.fromkeys(images)]):
                return folder, images
        raise InputError(
            f"Found no photo such as {namings[0][0]} in {base} or its usual folders. "
            f"Name their folder in datasets.{name}.photos."
        )
