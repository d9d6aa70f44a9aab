"""Everything that `simicl check` can tell of a user's data without a model."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from .own_data import BROKEN, CONFLICTS, OwnData
from .preparation import inspect_photos
from .source import FEWEST_PHOTOS, Pair, Source
from .weaknesses import language_notes


@dataclass(frozen=True)
class Findings:
    usable: list[Pair]
    photos_by_split: dict[str, int]
    errors: dict[str, list[str]]  # by kind; these stop a study
    listed_warnings: dict[str, list[str]]
    other_warnings: list[str]


def examine(data: OwnData) -> Findings:
    origins = Source(data.pairs, data.photo_folder).photo_origins()
    digests, broken = inspect_photos(data.photo_folder, origins)
    usable = [pair for pair in data.pairs if pair.image in digests]
    splits = {pair.image: pair.split for pair in usable}
    counts = Counter(splits.values())

    copies: defaultdict[str, list[str]] = defaultdict(list)
    for photo, split in splits.items():
        copies[digests[photo]].append(f"{photo} ({split})")
    first: dict[tuple[str, str], int] = {}
    repeated = [
        f"{pair.image} ({pair.origin}) repeats {data.pairs[earlier].origin}"
        for number, pair in enumerate(data.pairs)
        if (earlier := first.setdefault((pair.image, pair.caption), number)) != number
    ]
    errors = {
        **{kind: list(places) for kind, places in data.skippable.items()},
        BROKEN: broken,
        CONFLICTS: list(data.conflicts),
    }
    listed = {
        "set(s) of duplicate photos": [" = ".join(same) for same in copies.values() if same[1:]],
        "duplicate caption(s) of one photo": repeated,
        "unlisted photo(s), which have no caption": list(data.unlisted),
    }
    other = language_notes([pair.caption for pair in data.pairs])
    if any(counts[split] < fewest for split, fewest in FEWEST_PHOTOS.items()):
        other.append(
            "There are too few pairs to split: a study needs 2 validation and 2 test photos. "
            "`simicl score` needs no split."
        )
    return Findings(
        usable,
        {split: counts[split] for split in FEWEST_PHOTOS},
        {kind: places for kind, places in errors.items() if places},
        {kind: places for kind, places in listed.items() if places},
        other,
    )
