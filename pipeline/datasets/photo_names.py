"""Find the photo that a caption file means, where it spells the name a little differently."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/")).parts


def find_photos(names: Iterable[str], folder: Path, present: Sequence[str]) -> dict[str, str]:
    """Each name's path from `folder`. A name that fits no photo, or several, is left out.

    A name may differ in letter case or slashes, lack its extension, or have more or fewer
    leading folders.
    """
    by_last_part: defaultdict[str, list[tuple[str, tuple[str, ...]]]] = defaultdict(list)
    for photo in present:
        *folders, last = _parts(photo)
        for spelling in (last, last.rpartition(".")[0]):
            by_last_part[spelling].append((photo, tuple(folders)))

    found, guessed, exact = {}, {}, set(present)
    for name in dict.fromkeys(names):
        if name in exact:
            found[name] = name
        elif parts := _parts(name):
            candidates, own = by_last_part.get(parts[-1], []), parts[:-1]
            same = [photo for photo, at in candidates if at == own]
            pairs = ((photo, zip(at[::-1], own[::-1], strict=False)) for photo, at in candidates)
            fitting = [photo for photo, ends in pairs if all(a == b for a, b in ends)]
            if len(same) == 1:
                found[name] = same[0]
            elif os.path.isfile(path := folder.absolute() / name):  # noqa: PTH113 (never raises)
                inside = path.is_relative_to(folder.absolute())
                found[name] = (path.relative_to(folder.absolute()) if inside else path).as_posix()
            elif len(fitting) == 1:
                guessed[name] = fitting[0]

    # cats/1.jpg and dogs/1.jpg cannot both be 1.jpg.
    spellings = {(photo, _parts(name)[:-1]) for name, photo in (found | guessed).items()}
    claims = Counter(photo for photo, _ in spellings)
    return found | {name: photo for name, photo in guessed.items() if claims[photo] == 1}
