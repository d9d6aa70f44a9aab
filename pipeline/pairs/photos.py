"""Find photos, and open them the way a viewer shows them, within a bound on memory."""

import hashlib
import io
import os
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PIL import Image, ImageOps

from ..core.errors import InputError, bullet_list
from ..core.files import file_digest
from ..core.progress import tell
from .shard_files import read_member, shard_and_member

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".avif"}
PHOTO_SUFFIXES |= {".tif", ".tiff", ".jp2", ".ppm", ".pgm"}
UNSUPPORTED_SUFFIXES = {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
# Pillow's plug-ins report damage with any of these.
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
PIXELS_AT_ONCE = 100_000_000  # over all threads. A larger photo is decoded alone

_pixels_changed = threading.Condition()
_pixels_held = 0


class Photo(NamedTuple):
    name: Path | str
    sha256: str
    folder: Path = Path()  # apart, since a million paths would take half a gigabyte

    @property
    def path(self) -> Path:
        return self.folder / self.name


Content = Path | bytes  # a photo's file, or what it holds


def located(photo: Content) -> Content:
    """The bytes of a photo that lies inside a shard. Any other stays as it is."""
    place = isinstance(photo, Path) and shard_and_member(photo)
    return read_member(*place) if place else photo


def photo_digest(photo: Content) -> str:
    photo = located(photo)
    return file_digest(photo) if isinstance(photo, Path) else hashlib.sha256(photo).hexdigest()


def _stored(photo: Content) -> Image.Image:
    photo = located(photo)
    return Image.open(photo if isinstance(photo, Path) else io.BytesIO(photo))


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Waits until other threads have let go of enough decoded pixels."""
    global _pixels_held
    with _pixels_changed:
        _pixels_changed.wait_for(
            lambda: not _pixels_held or _pixels_held + pixels <= PIXELS_AT_ONCE
        )
        _pixels_held += pixels
    try:
        yield
    finally:
        with _pixels_changed:
            _pixels_held -= pixels
            _pixels_changed.notify_all()


def open_photo(path: Content, least_side: int | None = None) -> Image.Image:
    """Upright, 8-bit RGB, and white where it is transparent.

    With `least_side`, a JPEG is decoded at the smallest scale that is at least so large.
    """
    with _stored(path) as stored:
        if least_side:
            stored.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(stored, in_place=True)
        photo: Image.Image = stored
    if photo.mode.startswith("I;16"):
        photo = photo.point(lambda value: value / 257)  # convert() would clip at 255
    if photo.has_transparency_data:
        white = Image.new("RGBA", photo.size, "white")
        photo = Image.alpha_composite(white, photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def _unchanged(photo: Photo) -> Content:
    """Otherwise the store would keep another photo under this key for good."""
    with suppress(FileNotFoundError):
        if photo_digest(content := located(photo.path)) == photo.sha256:
            return content
    raise InputError(f"{photo.path} changed after it was read. Run the whole command again.")


def opened_in_groups(photos: Sequence[Photo]) -> Generator[list[Image.Image], None, None]:
    """All in one group, unless they would take too much memory. A group lasts until the next."""
    groups: list[dict[int, int]] = [{}]
    contents = list(map(_unchanged, photos))
    for number, content in enumerate(contents):
        width, height = photo_size(content)
        if groups[-1] and sum(groups[-1].values()) + width * height > PIXELS_AT_ONCE:
            groups.append({})
        groups[-1][number] = width * height
    for group in groups:
        with room_for(sum(group.values())), ExitStack() as opened:
            pictures = [open_photo(contents[number]) for number in group]
            for picture in pictures:
                opened.callback(picture.close)
            yield pictures


def miniature(path: Content, side: int) -> Image.Image:
    """Squashed into a square. It decodes the whole file, and so finds damage."""
    width, height = photo_size(path)
    with room_for(width * height):
        return open_photo(path, 8 * side).resize((side, side), Image.Resampling.BICUBIC)


def shrunk(path: Path, side: int) -> Image.Image:
    """At most `side` pixels wide and high."""
    width, height = photo_size(path)
    with room_for(width * height):
        photo = open_photo(path, side)
        photo.thumbnail((side, side))
    return photo


def as_jpeg(picture: Image.Image, quality: int) -> bytes:
    with io.BytesIO() as buffer:
        picture.save(buffer, "JPEG", quality=quality)
        return buffer.getvalue()


def photo_size(path: Content) -> tuple[int, int]:
    """From the header alone, so before any EXIF turn."""
    with _stored(path) as stored:
        return stored.size


def aspect_ratio(path: Path) -> float:
    width, height = photo_size(path)
    return width / height


def at_most_as_oblong(photo: Image.Image, ratio: float) -> Image.Image:
    """Stretched, where a model's resizing would leave nothing of its short side."""
    shortest = int(max(photo.size) / ratio) + 1
    if min(photo.size) * ratio >= max(photo.size):
        return photo
    return photo.resize((max(photo.width, shortest), max(photo.height, shortest)))


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def files_under(folder: Path) -> list[str]:
    """At any depth and through links, named from `folder`, without hidden files and folders."""
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    files, seen, waiting = [], set(), deque([(folder, "")])
    while waiting:
        path, prefix = waiting.popleft()
        if (place := path.resolve()) in seen:
            continue
        seen.add(place)
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except PermissionError:
            tell(f"Warning: passing over {path}, which may not be read.")
            continue
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            if entry.is_dir():  # links come last, so that a folder keeps its own name
                wait = waiting.append if entry.is_symlink() else waiting.appendleft
                wait((path / entry.name, f"{prefix}{entry.name}/"))
            elif entry.is_file():
                files.append(prefix + entry.name)
    if odd := {name for name in files if name != name.encode(errors="replace").decode()}:
        tell(
            f"Warning: passing over {len(odd)} file(s) in {folder} whose names are not UTF-8. "
            f"Rename them:{bullet_list(sorted(odd))}"
        )
    return sorted(set(files) - odd, key=lambda name: name.split("/"))


def photos_under(folder: Path) -> list[str]:
    """Those of a kind that can be opened."""
    files = files_under(folder)
    if others := [name for name in files if suffix_of(name) in UNSUPPORTED_SUFFIXES]:
        tell(
            f"Warning: passing over {len(others)} photo(s) of a kind that simicl cannot open. "
            f"Convert them to JPEG:{bullet_list(others)}"
        )
    return photos_among(files, folder, PHOTO_SUFFIXES)


def photos_among(files: Sequence[str], folder: Path, suffixes: set[str]) -> list[str]:
    if photos := [name for name in files if suffix_of(name) in suffixes]:
        return photos
    raise InputError(f"{folder} holds no photo ({', '.join(sorted(PHOTO_SUFFIXES))}).")
