"""A part of a data set, for a study that is quicker, or more like data with one caption a photo."""

import pandas as pd
from pydantic import Field

from ..core.settings import Settings
from .splits import FEWEST_PHOTOS


class Part(Settings):
    """Each is an upper limit."""

    total_photos: int | None = Field(default=None, ge=sum(FEWEST_PHOTOS.values()))
    captions_per_photo: int | None = Field(default=None, ge=1)  # in training
    training_photos: int | None = Field(default=None, ge=FEWEST_PHOTOS["train"])
    # In validation, and again in test.
    held_out_photos: int | None = Field(default=None, ge=FEWEST_PHOTOS["val"])

    def limits(self) -> dict[str, int | None]:
        return self.model_dump(include=set(Part.model_fields))

    def photos_of(self, pairs: pd.DataFrame) -> pd.Series:
        """Which pairs are of the `total_photos`."""
        return _first_photos(pairs, pd.Series("", pairs.index), self.total_photos)

    def pairs_of(self, pairs: pd.DataFrame, splits: pd.Series) -> pd.Series:
        """Which pairs the other limits keep. A photo keeps its first captions."""
        turn = pairs.groupby("image").cumcount()
        training = _first_photos(pairs, splits, self.training_photos)
        training &= turn < (self.captions_per_photo or len(pairs))
        return training.where(splits == "train", _first_photos(pairs, splits, self.held_out_photos))


def _first_photos(pairs: pd.DataFrame, splits: pd.Series, most: int | None) -> pd.Series:
    """Of each split. They are taken by their hashes, which is as good as at random, and keeps a
    smaller part inside a larger one."""
    photos = pairs.drop_duplicates("image").sort_values("sha256", kind="stable")
    return pairs["image"].isin(photos.groupby(splits).head(most or len(photos))["image"])
