"""The real data on which the findings are fitted, and that on which they are measured."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from simicl.core.vectors import unit
from simicl.curation.details import with_wrong_detail
from simicl.encoders.cached import CachedEncoder
from simicl.formats.reading import read_document
from simicl.formats.records import Hints
from simicl.pairs.source import prepare_photos
from simicl.scoring.similarity import DEFAULT_ENCODER

from .mixed_file import mixed_file

DEFAULT_FOLDER = Path(__file__).parents[2] / "shared" / "data"
TEST_SETS = ["snli_one_span", "breaking_nli", "valse"]


class CurationData:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.captions: dict[Path, list[str]] = defaultdict(list)
        for file in ("flickr8k/Flickr8k.token.txt", "coco/captions.json"):
            for record in read_document(folder / file, Hints()).records:
                self.captions[(folder / file).parent / "images" / record.image].append(
                    record.caption
                )

    def labelled(self, file: str, photos: str = "flickr8k") -> pd.DataFrame:
        lines = (self.folder / f"{file}.jsonl").read_text(encoding="utf-8").splitlines()
        rows = pd.DataFrame(map(json.loads, lines))
        images = [str(self.folder / photos / "images" / name) for name in rows["image"]]
        return rows.assign(image=images, caption=rows["caption"].str.strip())

    def wrong_details(self, name: str) -> pd.DataFrame:
        return self.labelled(f"wrong-details/{name}", "coco" if name == "valse" else "flickr8k")

    def coco_photos(self) -> list[Path]:
        return [photo for photo in self.captions if photo.parts[-3] == "coco"]

    def tuning_photos(self) -> list[Path]:
        """Those of SNLI's validation split that are in Flickr8k's training list."""
        training = set((self.folder / "flickr8k/Flickr_8k.trainImages.txt").read_text().split())
        return [photo for photo in self._snli_validation_photos() if photo.name in training]

    def tuning_sentences(self) -> pd.DataFrame:
        """A right and a wrong one for each of those photos, and none that a test set holds."""
        snli, pair = self.wrong_details("snli"), ["image", "caption"]
        tested = pd.MultiIndex.from_frame(self.wrong_details("snli_one_span")[pair])
        rows = snli[(snli["split"] == "val") & ~pd.MultiIndex.from_frame(snli[pair]).isin(tested)]
        rows = rows.sample(frac=1, random_state=0)
        rows = rows[rows["image"].isin(list(map(str, self.tuning_photos())))]
        return rows.groupby(["image", "label"]).head(1).sort_values("image", ignore_index=True)

    def tuning_details(self) -> pd.DataFrame:
        """The first caption of each of those photos, with one word changed."""
        rng, rows = np.random.default_rng(0), []
        for photo in self.tuning_photos():
            own = self.captions[photo]
            if changed := with_wrong_detail(own[0], own, rng):
                rows.append((str(photo), changed[0], "detail", [changed[1]]))
        return pd.DataFrame(rows, columns=["image", "caption", "fault", "wrong_words"])

    def test_photos(self) -> list[Path]:
        """Those of the test sets, from Flickr8k and COCO, on which nothing was chosen."""
        used = {Path(image) for name in TEST_SETS for image in self.wrong_details(name)["image"]}
        return sorted(used - set(self._snli_validation_photos()))

    def mixed(
        self, photos: list[Path], seed: int, scratch: Path, encoder: str = DEFAULT_ENCODER
    ) -> pd.DataFrame:
        """`encoder` tells which photos are similar."""
        table = prepare_photos(Path(), list(map(str, photos)))
        vectors = unit(CachedEncoder(encoder).photos.get(table.photos(), "pooled"))
        return mixed_file({photo: self.captions[photo] for photo in photos}, vectors, seed, scratch)

    def _snli_validation_photos(self) -> list[Path]:
        snli = self.wrong_details("snli")
        return sorted(map(Path, snli["image"][snli["split"] == "val"].unique()))
