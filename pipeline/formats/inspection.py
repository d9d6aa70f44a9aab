"""Everything that `simicl check` can tell of a user's data without a model."""

from dataclasses import dataclass

import pandas as pd

from ..pairs.caveats import language_notes, sets_of_copies
from ..pairs.source import inspect_photos, usable_pairs
from ..pairs.splits import FEWEST_PHOTOS
from .own_data import BROKEN, CONFLICTS, OwnData
from .shards import DAMAGE_NOTE


@dataclass(frozen=True)
class Examination:
    usable: pd.DataFrame
    photos_by_split: dict[str, int]
    errors: dict[str, list[str]]  # by kind; these stop a study
    listed_warnings: dict[str, list[str]]
    other_warnings: list[str]


def examine(data: OwnData) -> Examination:
    inspection, pairs = inspect_photos(data.usable), data.usable.pairs
    usable = usable_pairs(data.usable, inspection).pairs
    photos = usable.drop_duplicates("image")
    counts = {split: int((photos["split"] == split).sum()) for split in FEWEST_PHOTOS}

    first: dict[tuple[str, str], int] = {}
    repeated = [
        f"{pair.image} ({pair.origin}) repeats {pairs[earlier].origin}"
        for number, pair in enumerate(pairs)
        if (earlier := first.setdefault((pair.image, pair.caption), number)) != number
    ]
    errors = {
        **{kind: list(places) for kind, places in data.skippable.items()},
        BROKEN: inspection.broken(data.usable),
        "damaged shard(s)": list(data.document.damaged),
        CONFLICTS: list(data.conflicts),
    }
    listed = {
        "set(s) of duplicate photos": sets_of_copies(usable),
        "duplicate caption(s) of one photo": repeated,
        "unlisted photo(s), which have no caption": list(data.unlisted),
    }
    notes = [note for note in data.usable.notes if not note.startswith(DAMAGE_NOTE)]
    other = [*notes, *language_notes([pair.caption for pair in pairs])]
    if any(counts[split] < fewest for split, fewest in FEWEST_PHOTOS.items()):
        other.append(
            "There are too few pairs to split: a study needs 2 validation and 2 test photos. "
            "`simicl score` needs no split."
        )
    return Examination(
        usable,
        counts,
        {kind: places for kind, places in errors.items() if places},
        {kind: places for kind, places in listed.items() if places},
        other,
    )
