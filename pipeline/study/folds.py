"""Which pairs train, validate and test in each fold. Related photos stay together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.files import read_table, write_table
from ..pairs.part import Part
from ..pairs.related import families
from ..pairs.source import Source
from ..pairs.splits import FEWEST_GROUPS, HELD_OUT_SHARE, dealt, position_of
from ..pairs.table import PairTable

FOLDS_FILE = "folds.parquet"
OWN_TEST = "own-test"  # the test split of the user's file, beside folds that rotate
UNUSED = "unused"


@dataclass(frozen=True)
class Folds:
    table: PairTable  # whose `split` is that of fold 0
    roles: pd.DataFrame  # for each of its pairs: `row`, `group`, and its split in `fold0` and so on

    @classmethod
    def draw(cls, table: PairTable, count: int, part: Part, seed: int, where: str) -> Self:
        """The pairs have the `group` and the split that the file has `given`, if any.

        One fold is the table's own split. With more, all but the file's test split rotates.
        """
        pairs = table.pairs.assign(group=families(table.pairs))
        pairs = pairs[part.photos_of(pairs)]
        splits = [pairs["split"]] if count == 1 else _rotated(pairs, count, seed, where)
        roles = pd.DataFrame(
            {
                f"fold{n}": own.where(part.pairs_of(pairs, own), UNUSED)
                for n, own in enumerate(splits)
            }
        )
        used, notes = (roles != UNUSED).any(axis=1), [*table.notes]
        if used.sum() < len(table.pairs):
            counted = f"{used.sum()} of its {len(table.pairs)} pairs"
            notes.append(f"The study uses a part of the data set: {counted}.")
        roles = pairs[["row", "group"]].join(roles)[used].reset_index(drop=True)
        pairs = pairs.assign(split=splits[0].replace(OWN_TEST, "test"))[used]
        pairs = pairs.drop(columns=["given", "group"]).reset_index(drop=True)
        folds = cls(replace(table, pairs=pairs, notes=notes), roles)
        for fold in folds:
            replace(table, pairs=pairs.assign(split=roles[f"fold{fold}"])).check_splits(where)
        return folds

    def __len__(self) -> int:
        return int(self.roles.columns.str.startswith("fold").sum())

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def of_seed(self, seed: int) -> int:
        return seed % len(self)

    def only(self, fold: int, split: str) -> PairTable:
        pairs = self.table.pairs[self.roles[f"fold{fold}"] == split].assign(split=split)
        return replace(self.table, pairs=pairs.reset_index(drop=True))

    def ever(self, *splits: str) -> PairTable:
        """The pairs that are in one of these splits in any fold."""
        is_in = self.roles.filter(like="fold").isin(splits).any(axis=1)
        return replace(self.table, pairs=self.table.pairs[is_in].reset_index(drop=True))

    def groups(self) -> pd.Series:
        """Each photo's."""
        by_pair = self.roles["group"].set_axis(pd.Index(self.table.pairs["image"]))
        return by_pair[~by_pair.index.duplicated()]

    def save(self, folder: Path) -> None:
        self.table.save(folder)
        write_table(folder / FOLDS_FILE, self.roles)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(PairTable.load(folder), read_table(folder / FOLDS_FILE))


def for_folds(source: Source, count: int) -> Source:
    """Folds that rotate keep related photos together themselves, whatever split was drawn."""
    return source if count == 1 else replace(source, keep_copies_together=False)


def _rotated(pairs: pd.DataFrame, count: int, seed: int, where: str) -> list[pd.Series]:
    """Each fold tests two parts of the groups, and validates on the first part of the next fold."""
    is_given = pairs["given"] == "test"
    is_own = is_given | (pairs["group"].isin(pairs["group"][is_given]) & (pairs["given"] == ""))
    sizes = pairs[~is_own].groupby("group")["image"].nunique()
    if len(sizes) < (needed := 2 * FEWEST_GROUPS * count):
        noun = "photos" if sizes.sum() == len(sizes) else "groups of related photos"
        raise InputError(
            f"{where}: {len(sizes)} {noun} are too few for {count} folds, which need {needed}. "
            "Add more photos, or ask for fewer folds (--folds, or `folds` in params.yaml)."
        )
    validating = min(HELD_OUT_SHARE, 0.5 / count)
    shares = np.tile([validating, 1 / count - validating], count)
    # By its name alone if that comes out even, so that no group moves when others change.
    parts = np.searchsorted(shares.cumsum()[:-1], [position_of(name, seed) for name in sizes.index])
    filled = np.bincount(parts, sizes, len(shares)) / (shares * sizes.sum())
    if abs(filled - 1).max() > 0.5 or np.bincount(parts).min() < FEWEST_GROUPS:
        parts = dealt(sizes, shares, seed)
    part = pairs["group"].map(pd.Series(parts, sizes.index))
    return [
        pd.Series("train", pairs.index)
        .mask(part // 2 == fold, "test")
        .mask(part == 2 * ((fold + 1) % count), "val")
        .mask(is_own, OWN_TEST)
        for fold in range(count)
    ]
