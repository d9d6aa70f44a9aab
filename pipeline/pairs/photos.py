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

from PIL import Image

from ..core.errors import InputError, bullet_list
from ..core.files import file_digest, text_digest
from ..core.progress import tell
from . import tones
from .decoding import Content, decode, has_deep_colour, header, turn_of
from .photo_errors import UnreadableError, cause_of
from .shard_files import read_member, shard_and_member
from .tiffs import is_misread_tiff

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".avif"}
PHOTO_SUFFIXES |= {".tif", ".tiff", ".jp2", ".ppm", ".pgm"}
UNSUPPORTED_SUFFIXES = {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
UNREADABLE = OSError  # all that opening a photo raises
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


def located(photo: Content) -> Content:
    """The bytes of a photo that lies inside a shard. Any other stays as it is."""
    place = isinstance(photo, Path) and shard_and_member(photo)
    return read_member(*place) if place else photo


def photo_digest(photo: Content) -> str:
    """Its key in the store. Only a deep or transparent photo is decoded for it."""
    photo = located(photo)
    with suppress(Exception), header(photo) as stored:
        if tones.is_plain(stored) and not (has_deep_colour(stored) or is_misread_tiff(stored)):
            return _file_digest(photo)
    with suppress(UNREADABLE):
        return digest_and_miniature(photo, 1)[0]
    return _file_digest(photo)


def digest_and_miniature(photo: Content, side: int) -> tuple[str, Image.Image]:
    """The miniature is squashed into a square. The whole file is decoded, so damage is found."""
    digest, (width, height) = _file_digest(photo), photo_size(photo)
    with room_for(width * height):
        picture = open_photo(photo, 8 * side)
        miniature = picture.resize((side, side), Image.Resampling.BICUBIC)
    return _key(digest, tones.ADJUSTED in picture.info), miniature


def _file_digest(photo: Content) -> str:
    return file_digest(photo) if isinstance(photo, Path) else hashlib.sha256(photo).hexdigest()


def _key(digest: str, is_adjusted: bool) -> str:
    """Under its file's hash, a store may hold the vector of an adjusted photo read as blank."""
    return text_digest(f"adjusted {digest}") if is_adjusted else digest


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
    """Upright and in 8-bit RGB.

    With `least_side`, a JPEG is decoded at the smallest scale that is at least so large.
    """
    photo = decode(located(path), least_side)
    try:
        turn, photo = turn_of(photo), tones.as_rgb(photo)
        return photo if turn is None else photo.transpose(turn)
    except (MemoryError, ValueError) as error:
        raise UnreadableError(cause_of(error)) from error


def _unchanged(photo: Photo) -> Content:
    """Otherwise the store would keep another photo under this key for good."""
    with suppress(FileNotFoundError):
        digest = _file_digest(content := located(photo.path))
        if photo.sha256 in (digest, _key(digest, is_adjusted=True)):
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
            pictures = []
            for number in group:
                try:
                    pictures.append(open_photo(contents[number]))
                except UnreadableError as error:
                    raise InputError(f"{photos[number].path} cannot be read: {error}.") from error
                opened.callback(pictures[-1].close)
            yield pictures


def shrunk(path: Content, side: int) -> Image.Image:
    """At most `side` pixels wide and high."""
    width, height = photo_size(path)
    with room_for(width * height):
        photo = open_photo(path, side)
        photo.thumbnail((side, side))
    return photo


def as_jpeg(picture: Image.Image, quality: int) -> bytes:
    with io.BytesIO() as buffer:
        picture.save(buffer, "JPEG", quality=quality, comment=b"", xmp=b"")
        return buffer.getvalue()


def photo_size(path: Content) -> tuple[int, int]:
    """Before any EXIF turn. It comes from the header alone, where Pillow can read that."""
    content = located(path)
    with suppress(Exception), header(content) as stored:
        return stored.size
    with room_for(PIXELS_AT_ONCE):
        return decode(content).size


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
