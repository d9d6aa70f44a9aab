"""Find the photo that a caption file means, where it spells the name a little differently."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..pairs.photos import PHOTO_SUFFIXES, UNSUPPORTED_SUFFIXES, files_under, photos_among

ANY_PHOTO_SUFFIXES = PHOTO_SUFFIXES | UNSUPPORTED_SUFFIXES
PHOTO_ENDING = "(?i:" + "|".join(map(re.escape, sorted(ANY_PHOTO_SUFFIXES))) + ")"
_NUMBER = re.compile(r"(?:coco_\w+_)?0*(\d+)(?:\.0+)?", re.IGNORECASE)
# Folders that say nothing about which photos they hold, and names that no other photo has.
_ANY_FOLDER = re.compile(
    r"(?:im(?:age|g)|photo|picture|file|data(?:set)?)s?|jpe?g|png|\W+|.*\.tar.*"
)
_DISTINCTIVE = re.compile(r"(?i)coco_|[1-9]\d{5}|[1-9a-f][\da-f]{11}")
_SPLIT = re.compile(r"(?<![a-z])(?:train|val|dev(?![a-z])|test)")

Parts = tuple[str, ...]


def plain_number(name: str) -> str | None:
    """42, of 42.0, 000000000042 or COCO_val2014_000000000042."""
    match = _NUMBER.fullmatch(name)
    return match[1] if match else None


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)


def _parts(name: str) -> Parts:
    return PurePosixPath(composed(name).casefold().replace("\\", "/")).parts


class Matches(NamedTuple):
    found: dict[str, str]  # each name's path from the folder
    ambiguous: dict[str, str]  # why a name that fits was given no photo


class NameIndex:
    """A name may differ in letter case or slashes, lack its extension, have more or fewer leading
    folders, or be a number that the photo's name pads with zeros."""

    def __init__(self, photos: Sequence[str]) -> None:
        self.photos = photos
        self._exact = {composed(photo): photo for photo in photos}
        self._exact |= {photo: photo for photo in photos}

    def __contains__(self, name: str) -> bool:
        return name in self._exact or bool(self._fitting(_parts(name)))

    def fitting(self, name: str) -> list[str]:
        """Every photo that the name may mean."""
        whole, endings = self._spellings
        parts = _parts(name)
        shorter = (photo for at in range(1, len(parts)) for photo in whole.get(parts[at:], []))
        return [*endings.get(parts, []), *shorter]

    def holds(self, name: str) -> bool:
        """Under this very name."""
        return name in self._exact

    def match(self, names: Iterable[str]) -> Matches:
        found, guessed, ambiguous = {}, {}, {}
        for name in dict.fromkeys(names):
            if photo := self._exact.get(name) or self._exact.get(composed(name)):
                found[name] = photo
            elif not (parts := _parts(name)):
                continue
            elif len(same := self._spellings[0].get(parts, [])) == 1:
                found[name] = same[0]
            elif photo := self._unlisted(name):
                found[name] = photo
            elif len(fitting := self._fitting(parts)) == 1:
                guessed[name] = fitting[0]
            elif fitting:
                ambiguous[name] = f"fits {fitting[0]} and {fitting[1]}"

        # cats/1.jpg and dogs/1.jpg cannot both be 1.jpg, and neither can 01 and 1.
        spellings = {(photo, _spelling(name)) for name, photo in (found | guessed).items()}
        claims = Counter(photo for photo, _ in spellings)
        for name, photo in guessed.items():
            if claims[photo] == 1:
                found[name] = photo
            else:
                ambiguous[name] = f"fits {photo}, which several names claim"
        return Matches(found, ambiguous)

    def _unlisted(self, name: str) -> str | None:
        return None

    def _fitting(self, parts: Parts) -> list[str]:
        """Two at most, so that a name takes the same time however many photos share its end."""
        whole, endings = self._spellings
        number = plain_number(parts[-1]) if parts else None
        for own in (parts, *([(*parts[:-1], f"#{number}")] if number else [])):
            shorter = (photo for at in range(1, len(own)) for photo in whole.get(own[at:], [])[:2])
            if fitting := [*dict.fromkeys([*endings.get(own, [])[:2], *shorter])]:
                return fitting[:2]
        return []

    @cached_property
    def _spellings(self) -> tuple[dict[Parts, list[str]], dict[Parts, list[str]]]:
        """The photos by each way to write their whole path, and by each ending of those."""
        whole, endings = defaultdict(list), defaultdict(list)
        for photo in self.photos:
            *folders, last = _parts(photo) or ("",)
            number = plain_number(stem := stem_of(last))
            for spelling in {last, stem, *([f"#{number}"] if number else [])}:
                whole[(*folders, spelling)].append(photo)
                for at in range(len(folders) + 1):
                    endings[(*folders[at:], spelling)].append(photo)
        return whole, endings


class PhotoIndex(NameIndex):
    """Of the photos in a folder."""

    def __init__(self, folder: Path, files: Sequence[str] | None = None) -> None:
        self.folder = folder
        self.files = files_under(folder) if files is None else files
        super().__init__(photos_among(self.files, folder, ANY_PHOTO_SUFFIXES))

    def _unlisted(self, name: str) -> str | None:
        """A file that is hidden, lies outside or has an unusual ending."""
        folder = self.folder.absolute()
        if not os.path.isfile(path := folder / name):  # noqa: PTH113 (never raises)
            return None
        return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def match_across_files(names: Sequence[str], photos: Sequence[str]) -> Matches:
    """Two files may also give one photo another ending, or keep it in another place."""
    found, ambiguous = NameIndex(photos).match(names)
    left = [name for name in names if name not in found]
    bare = {_without_ending(photo): photo for photo in photos} if left else {}
    if len(bare) < len(photos):  # 1.jpg and 1.png are two photos there
        return Matches(found, ambiguous)
    stems = {stem_of(photo): photo for photo in photos}
    for known, spelled in ((bare, _without_ending), (stems, stem_of)):
        if len(known) < len(photos):
            continue
        alike = NameIndex([*known]).match(map(spelled, left)).found
        for name in (name for name in left if name not in found and spelled(name) in alike):
            if _may_be_one_photo(name, photo := known[alike[spelled(name)]]):
                found[name] = photo
            else:
                ambiguous[name] = f"lies in another folder than {photo}"
    return Matches(found, ambiguous)


def _may_be_one_photo(*names: str) -> bool:
    """Many folders have a 1.png. Only the way to a folder differs from machine to machine."""
    if _DISTINCTIVE.search(stem_of(names[0])):
        return True
    folders = ([f for f in _parts(name)[-2::-1] if not _ANY_FOLDER.fullmatch(f)] for name in names)
    pairs = [*zip(*folders, strict=False)]  # from the photo upwards
    if any(_SPLIT.search(a) and _SPLIT.search(b) and a != b for a, b in pairs):
        return False
    is_absolute = any(re.match(r"[/\\~]|\w+:[/\\]", name) for name in names)
    return all(a == b for a, b in (pairs[:1] if is_absolute else pairs))


def _without_ending(name: str) -> str:
    return re.sub(f"{PHOTO_ENDING}$", "", name)


def stem_of(name: str) -> str:
    """Without its folders and a photo's ending."""
    return _without_ending(name.replace("\\", "/").rpartition("/")[2])


def _spelling(name: str) -> Parts:
    *folders, last = _parts(name)
    return (*folders, re.sub(rf"(?:{PHOTO_ENDING}|\.0+)$", "", last))
