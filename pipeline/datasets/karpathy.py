"""Karpathy's split files, such as dataset_coco.json and dataset_flickr30k.json."""

from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BeforeValidator
from typing_extensions import TypedDict

from ..errors import InputError, bullet_list
from .coco_files import Id
from .folders import children, named_file, only_file, photo_folder
from .json_files import Filled, Text, read_json, validated
from .source import FileLayout, Pair, Source, existing_root

PHOTO_FOLDERS = ["images", "flickr30k[-_]images", "flick*r8k_dataset"]

Split = Annotated[
    Literal["train", "restval", "val", "test"],
    BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value),
]


class Sentence(TypedDict):
    raw: Text


class Photo(TypedDict):
    filename: Filled
    split: Split
    filepath: NotRequired[Text]
    sentences: NotRequired[list[Sentence]]
    cocoid: NotRequired[Id]
    imgid: NotRequired[Id]


class Photos(TypedDict):
    images: list[Photo]


def parse_photos(content: Any, file: Path) -> list[Photo]:
    return validated(content, Photos, file, "Karpathy's layout")["images"]


def nested_name(photo: Photo) -> str:
    return Path(photo.get("filepath", ""), photo["filename"]).as_posix()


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
        return self.parse(read_json(file), file, name)

    def parse(self, content: Any, file: Path, name: str) -> Source:
        photos = parse_photos(content, file)
        captioned = {number: photo for number, photo in enumerate(photos) if photo.get("sentences")}
        if not captioned:
            raise InputError(f"{file} has no photo with sentences.")
        folder, images = self._locate(list(captioned.values()), name)

        pairs, ids = [], {}
        first: dict[str, tuple[str, int]] = {}
        for image, (number, photo) in zip(images, captioned.items(), strict=True):
            split = "train" if photo["split"] == "restval" else photo["split"]
            origin = f"{file}, images[{number}]"
            if first.setdefault(image, (split, number))[0] != split:
                raise InputError(
                    f"{origin}: {image} is also in another split (images[{first[image][1]}])."
                )
            pairs += [Pair(image, line["raw"], split, origin) for line in photo["sentences"]]
            ids[image] = photo.get("cocoid") or photo.get("imgid") or ""
        if empty := [f"{pair.origin}: a sentence is empty" for pair in pairs if not pair.caption]:
            raise InputError(f"{len(empty)} caption(s) cannot be read:{bullet_list(empty)}")
        bare = len(photos) - len(captioned)
        notes = [f"Left out {bare} photo(s) that have no sentences."] if bare else []
        return Source(pairs, folder, [file], notes, ids=ids, regions=self.region_path(name))

    def _locate(self, photos: list[Photo], name: str) -> tuple[Path, list[str]]:
        """The photos lie in their `filepath` folders, or all in one."""
        base = existing_root(name, self.root) / Path(self.photos or "").expanduser()
        flat = [photo["filename"] for photo in photos]
        nested = [nested_name(photo) for photo in photos]
        for images in (nested, flat):
            if folder := photo_folder(base, PHOTO_FOLDERS, images):
                return folder, images
        raise InputError(
            f"Found no photo such as {nested[0]} in {base} or its usual folders. "
            f"Name their folder in datasets.{name}.photos."
        )
