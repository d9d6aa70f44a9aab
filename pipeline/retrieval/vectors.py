"""The one vector for each photo that retrieval reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..encoders.array_files import write_rows
from ..encoders.features import IMAGES_FILE, POOLED_FILE, RECIPE_FILE
from ..files import read_record, read_table, write_record, write_table


@dataclass(frozen=True)
class PhotoVectors:
    images: pd.Index
    pooled: np.ndarray
    recipe: dict[str, Any]  # the encoder and preprocessing

    def of(self, images: Iterable[str]) -> np.ndarray:
        rows = [self.images.get_loc(image) for image in images]
        return np.asarray(self.pooled[np.array(rows)], dtype=np.float32)

    def save(self, folder: Path) -> None:
        write_rows(folder / POOLED_FILE, [(range(len(self.pooled)), self.pooled)])
        write_table(folder / IMAGES_FILE, pd.DataFrame({"image": self.images}))
        write_record(folder / RECIPE_FILE, self.recipe)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From a folder that `save` or the `features` stage wrote."""
        recipe = read_record(folder / RECIPE_FILE)
        recipe.pop("grid", None)
        images = pd.Index(read_table(folder / IMAGES_FILE)["image"])
        return cls(images, np.load(folder / POOLED_FILE, mmap_mode="r"), recipe)
