"""A part of a data set, for a study that is quicker, or more like data with one caption a photo."""

from dataclasses import replace

import pandas as pd
from pydantic import Field

from ..core.settings import Settings
from .splits import FEWEST_PHOTOS
from .table import PairTable


class Part(Settings):
    """Each is an upper limit."""

    captions_per_photo: int | None = Field(default=None, ge=1)  # in training
    training_photos: int | None = Field(default=None, ge=FEWEST_PHOTOS["train"])
    held_out_photos: int | None = Field(
        default=None, ge=FEWEST_PHOTOS["val"]
    )  # in validation, and in test

    def limits(self) -> dict[str, int | None]:
        return self.model_dump(include=set(Part.model_fields))

    def of(self, table: PairTable) -> PairTable:
        """A photo's first captions. The photos are taken by their hashes, which is as good as at
        random, and keeps a smaller part inside a larger one."""
        pairs, is_training = table.pairs, table.pairs["split"] == "train"
        kept = pd.Series(True, pairs.index)
        if self.captions_per_photo:
            kept &= ~is_training | (pairs.groupby("image").cumcount() < self.captions_per_photo)
        for most, own in (
            (self.training_photos, is_training),
            (self.held_out_photos, ~is_training),
        ):
            if most:
                photos = pairs[own].drop_duplicates("image").sort_values("sha256", kind="stable")
                kept &= ~own | pairs["image"].isin(photos.groupby("split").head(most)["image"])
        if kept.all():
            return table
        note = f"The study uses a part of the data set: {kept.sum()} of its {len(kept)} pairs."
        return replace(table, pairs=pairs[kept].reset_index(drop=True), notes=[*table.notes, note])
