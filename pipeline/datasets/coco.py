"""COCO's caption annotations, in which nocaps comes too, or else Karpathy's split of COCO."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from ..errors import InputError
from .coco_files import parse_annotations
from .folders import children, named_file, only_file, photo_folder
from .json_files import read_json
from .karpathy import Karpathy
from .source import Pair, Source, existing_root
from .splits import draw_split


class Coco(Karpathy):
    train_file: str | None = None
    seed: int = Field(default=0, ge=0)

    def read(self, name: str, scratch: Path) -> Source:
        file = self._file(name)
        content = read_json(file)
        if _is_karpathys(content):
            return self.parse(content, file, name)
        train_file = self._train_file(name, file)
        if train_file is None:
            whole = self._parse(content, file, name, lambda photo: draw_split(photo, self.seed))
            note = f"{file.name} has no splits, so a tenth each went to validation and test."
            return replace(whole, notes=[*whole.notes, note])
        held_out = self._parse(content, file, name, lambda photo: draw_split(photo, self.seed, 0.5))
        training = self._parse(read_json(train_file), train_file, name, lambda photo: "train")
        return _joined(training, held_out)

    def read_test_set(self, name: str, scratch: Path) -> Source:
        file = self._file(name)
        content = read_json(file)
        if _is_karpathys(content):
            return self.parse(content, file, name).only("test")
        return self._parse(content, file, name, lambda photo: "test")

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

    def _parse(self, content: Any, file: Path, name: str, split: Callable[[str], str]) -> Source:
        parsed = parse_annotations(content, file)
        photos = {photo["id"]: photo for photo in parsed["images"]}
        pairs, ids, domains = [], {}, {}
        for number, row in enumerate(parsed["annotations"]):
            photo = photos[row["image_id"]]
            image = photo["file_name"]
            pairs.append(
                Pair(image, row["caption"], split(image), f"{file}, annotations[{number}]")
            )
            ids[image] = photo["id"]
            if "domain" in photo:
                domains[image] = photo["domain"]
        if not pairs:
            raise InputError(f"{file} has no annotations.")

        base = existing_root(name, self.root) / Path(self.photos or "").expanduser()
        own = re.findall(r"(?:train|val|test)\d*", file.stem.lower())  # captions_val2014: val2014
        folder = photo_folder(base, [*own, "images"], list(ids))
        if folder is None:
            raise InputError(
                f"Found no photo such as {pairs[0].image} in {base} or its usual folders. "
                f"Name their folder in datasets.{name}.photos."
            )
        bare = len(photos) - len(set(ids.values()))
        notes = [f"Left out {bare} photo(s) of {file.name} that have no captions."] if bare else []
        regions = self.region_path(name)
        return Source(pairs, folder, [file], notes, ids=ids, domains=domains, regions=regions)


def _is_karpathys(content: Any) -> bool:
    match content:
        case {"images": [{"filename": _}, *_]} if "annotations" not in content:
            return True
    return False


def _joined(training: Source, held_out: Source) -> Source:
    """With each photo named from the folder that both share."""
    folder = next(
        parent
        for parent in (training.photo_folder, *training.photo_folder.parents)
        if held_out.photo_folder.is_relative_to(parent)
    )
    pairs: list[Pair] = []
    ids: dict[str, str] = {}
    for part in (training, held_out):
        within = part.photo_folder.relative_to(folder)
        renamed = {image: (within / image).as_posix() for image in part.ids}
        if both := ids.keys() & renamed.values():
            raise InputError(f"{min(both)} is in both {training.files[0]} and {held_out.files[0]}.")
        pairs += [pair._replace(image=renamed[pair.image]) for pair in part.pairs]
        ids |= {renamed[image]: number for image, number in part.ids.items()}
    note = f"{held_out.files[0].name} was halved into validation and test."
    notes = [*training.notes, *held_out.notes, note]
    files = [*training.files, *held_out.files]
    return Source(pairs, folder, files, notes, ids=ids, regions=training.regions)
