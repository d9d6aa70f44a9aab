"""Flickr8k's official files: a .token caption file, three photo lists and a photo folder."""

from pathlib import Path

from ..errors import InputError, bullet_list
from ..readers.records import Record
from ..readers.token import read_token
from .folders import children
from .source import FileLayout, Pair, Source, check_split_size, existing_root
from .text_files import SEPARATORS, records, unquote

CAPTION_FILE = "Flickr8k.token.txt"
SPLIT_LISTS = {
    "train": "Flickr_8k.trainImages.txt",
    "val": "Flickr_8k.devImages.txt",
    "test": "Flickr_8k.testImages.txt",
}
# The official archives' folders, their misspelling included, and the usual renamings.
TEXT_FOLDERS = ["Flickr8k_text"]
PHOTO_FOLDERS = ["images", "Flicker8k_Dataset", "Flickr8k_Dataset"]


class Flickr8k(FileLayout):
    def read(self, name: str, scratch: Path) -> Source:
        root = existing_root(name, self.root)
        text_folder = _child(root, TEXT_FOLDERS) or root
        caption_file = _required(text_folder, [CAPTION_FILE])
        lists = {split: _required(text_folder, [file]) for split, file in SPLIT_LISTS.items()}
        photo_folder = _required(root, PHOTO_FOLDERS)
        photo_folder = _child(photo_folder, PHOTO_FOLDERS) or photo_folder

        listed = _read_lists(lists)
        spelling = {image.lower(): image for image in listed}
        captions = [
            (image if image in listed else spelling.get(image.lower(), image), caption, origin)
            for image, caption, origin, *_ in _read_captions(caption_file)
        ]
        captioned = {image for image, _, _ in captions}
        if bare := [
            f"{image} ({at})" for image, (_, at) in listed.items() if image not in captioned
        ]:
            raise InputError(
                f"{caption_file} has no caption for {len(bare)} listed photo(s):{bullet_list(bare)}"
            )
        pairs = [
            Pair(image, caption, listed[image][0], origin)
            for image, caption, origin in captions
            if image in listed
        ]
        notes = []
        if unlisted := captioned - set(listed):
            notes.append(f"Left out the captions of {len(unlisted)} photo(s) that are in no list.")
        files = [caption_file, *lists.values()]
        return Source(pairs, photo_folder, files, notes, regions=self.region_path(name))


def _child(folder: Path, names: list[str]) -> Path | None:
    return next((child for name in names for child in children(folder, name)), None)


def _required(folder: Path, names: list[str]) -> Path:
    found = _child(folder, names)
    if found is None:
        raise InputError(f"{folder} holds no {' or '.join(names)}, which Flickr8k's layout needs.")
    return found


def _read_lists(lists: dict[str, Path]) -> dict[str, tuple[str, str]]:
    """Each photo's split, and the place that says so."""
    listed: dict[str, tuple[str, str]] = {}
    for split, path in lists.items():
        before = len(listed)
        for origin, row in records(path):
            image = unquote(row.rstrip(SEPARATORS))
            first_split, first_origin = listed.setdefault(image, (split, origin))
            if first_split != split:
                raise InputError(f"{origin}: {image} is also in another split ({first_origin}).")
        check_split_size(split, len(listed) - before, path)
    return listed


def _read_captions(path: Path) -> list[Record]:
    captions = list(read_token(path))
    if empty := [f"{line.origin}: the caption is empty" for line in captions if not line.caption]:
        raise InputError(f"{len(empty)} line(s) cannot be read:{bullet_list(empty)}")
    return captions
