"""Find photos, and open them the way a viewer shows them, within a bound on memory.

A large photo reaches a model reduced. Its key in the store says so, and so it never meets a result
that was stored for its full size. The key alone decides which pixels a model gets.
"""

import hashlib
import io
import math
import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..core.errors import InputError, bullet_list
from ..core.files import file_digest, text_digest
from ..core.progress import tell
from . import tones
from .decoding import (
    DICOM,
    Content,
    UnreadableError,
    cause_of,
    decode,
    has_deep_colour,
    header,
    is_dicom,
    is_misread_tiff,
    turn_of,
)
from .pixel_budget import PIXELS_AT_ONCE, KeptPictures, room_for
from .shard_files import read_member, shard_and_member

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".avif"}
PHOTO_SUFFIXES |= {".tif", ".tiff", ".jp2", ".ppm", ".pgm"}
UNSUPPORTED_SUFFIXES = {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
UNSUPPORTED_SUFFIXES |= {".dcm", ".dicom"}
UNREADABLE = OSError  # all that opening a photo raises
LARGE = 2**21  # pixels, just above full HD
OVERSAMPLING = math.sqrt(2)  # a reduced photo has at least twice the pixels that its model reads
USUAL_SIDE = 224  # of a model's input

_checked = KeptPictures()  # large photos, reduced for the usual side when they were checked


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
        if stored.width * stored.height > LARGE:
            return _reduced_key(_file_digest(photo))
        if tones.is_plain(stored) and not (has_deep_colour(stored) or is_misread_tiff(stored)):
            return _file_digest(photo)
    with suppress(UNREADABLE):
        return digest_and_miniature(photo, 1)[0]
    return _file_digest(photo)


def digest_and_miniature(photo: Content, side: int) -> tuple[str, Image.Image]:
    """The miniature is squashed into a square. The whole file is decoded, so damage is found."""
    digest, pixels = _file_digest(photo), math.prod(photo_size(photo))
    if pixels > LARGE:
        _checked.add(key := _reduced_key(digest), picture := _reduced(photo, USUAL_SIDE))
        return key, picture.resize((side, side), Image.Resampling.BICUBIC)
    with room_for(pixels):
        picture = open_photo(photo, 8 * side)
        miniature = picture.resize((side, side), Image.Resampling.BICUBIC)
    return _adjusted_key(digest) if tones.ADJUSTED in picture.info else digest, miniature


def _file_digest(photo: Content) -> str:
    return file_digest(photo) if isinstance(photo, Path) else hashlib.sha256(photo).hexdigest()


def _adjusted_key(digest: str) -> str:
    """Under its file's hash, a store may hold the vector of an adjusted photo read as blank."""
    return text_digest(f"adjusted {digest}")


def _reduced_key(digest: str) -> str:
    return text_digest(f"reduced {digest}")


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


@contextmanager
def opened(photo: Photo, side: int) -> Iterator[Image.Image]:
    """For a model that reads about `side` pixels each way. Other threads may wait for its end."""
    side = max(side, USUAL_SIDE)
    if side == USUAL_SIDE and (kept := _checked.get(photo.sha256)):
        yield kept
        return
    content, is_reduced = _unchanged(photo)
    with ExitStack() as held:
        try:
            if is_reduced:
                picture = _reduced(content, side)
            else:
                held.enter_context(room_for(math.prod(photo_size(content))))
                picture = open_photo(content)
        except UnreadableError as error:
            raise InputError(f"{photo.path} cannot be read: {error}.") from error
        yield picture


def _unchanged(photo: Photo) -> tuple[Content, bool]:
    """Or the store would keep another photo under this key. With it comes whether to reduce it."""
    with suppress(FileNotFoundError):
        digest = _file_digest(content := located(photo.path))
        if photo.sha256 in (digest, _adjusted_key(digest), _reduced_key(digest)):
            return content, photo.sha256 == _reduced_key(digest)
    raise InputError(f"{photo.path} changed after it was read. Run the whole command again.")


def _reduced(content: Content, side: int) -> Image.Image:
    """By a whole factor, which leaves the rest to the model's own resizing."""
    least_side = math.ceil(side * OVERSAMPLING)
    with room_for(_pixels_to_decode(content, least_side)):
        picture = open_photo(content, least_side)
        return picture.reduce(max(1, min(picture.size) // least_side))


def _pixels_to_decode(content: Content, least_side: int) -> int:
    with suppress(Exception), header(content) as stored:
        if not stored.info.get("progressive"):  # whose decoder holds all of it, at any scale
            stored.draft(None, (least_side, least_side))
        return stored.width * stored.height
    return PIXELS_AT_ONCE


def shrunk(path: Content, side: int, least_side: int | None = None) -> Image.Image:
    """At most `side` pixels wide and high. A smaller `least_side` is quicker: see `open_photo`."""
    content, least_side = located(path), least_side or side
    with room_for(_pixels_to_decode(content, least_side)):
        photo = open_photo(content, least_side)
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
    return os.path.splitext(name)[1].lower()  # noqa: PTH122 (ten times quicker than a Path)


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
    message = f"{folder.absolute()} holds no photo ({', '.join(sorted(PHOTO_SUFFIXES))})."
    for name in files[:: len(files) // 20 + 1]:  # a DICOM file often has no ending
        with suppress(OSError), (folder / name).open("rb") as file:
            if is_dicom(file.read(256)):
                raise InputError(f"{message} {name} is {DICOM}.")
    raise InputError(message)
