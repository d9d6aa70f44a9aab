"""Aerial photos, a shop's catalogue and model-written captions, with faults of their own kinds."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from simicl.curation.findings import Models, find
from simicl.pairs.source import prepare_photos
from simicl.pairs.table import PairTable
from simicl.scoring.similarity import DEFAULT_ENCODER

# A colour gives way to one of another line.
COLOURS = ["Black", "White", "Red Pink Orange", "Blue Purple", "Green", "Yellow", "Brown", "Grey"]
RATINGS = ["first", "second", "third"]
HIGHEST_WRONG_RATING, LOWEST_RIGHT_RATING = 2.0, 3.0  # the experts' mean, from 1 to 4


def domain(folder: Path, name: str, tuning: bool | None = None) -> pd.DataFrame:
    """All rows, those that may be chosen on, or the rest."""
    rows = pd.read_csv(next((folder / name).glob("*.csv")))
    rows["image"] = [str(folder / name / "images" / image) for image in rows["image"]]
    is_tuning = rows["split"] == "train" if name == "aerial" else rows.index < len(rows) // 2
    return (rows if tuning is None else rows[is_tuning == tuning]).reset_index(drop=True)


def one_a_photo(rows: pd.DataFrame, seed: int, photos: int | None = None) -> pd.DataFrame:
    chosen = rows.sample(frac=1, random_state=seed).drop_duplicates("image")[:photos]
    return chosen.sort_index().reset_index(drop=True)


def from_another_kind(
    rows: pd.DataFrame, pool: pd.DataFrame, share: float, seed: int
) -> pd.DataFrame:
    """`wrong` marks the rows whose caption is now one of `pool` with another `kind`."""
    rng, captions = np.random.default_rng(seed), rows["caption"].tolist()
    chosen = rng.permutation(len(rows))[: round(share * len(rows))]
    for row in chosen:
        others = pool["caption"][pool["kind"] != rows["kind"][row]]
        captions[row] = others.iloc[rng.integers(len(others))]
    return rows.assign(caption=captions, wrong=rows.index.isin(chosen))


def with_far_colours(rows: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """`word` is the colour that took the place of the shop's own, or empty."""
    rng, captions, words = np.random.default_rng(seed), rows["caption"].tolist(), [""] * len(rows)
    left = round(share * len(rows))
    for row in rng.permutation(len(rows)):
        own = rows["colour"][row]
        far = [
            w for line in COLOURS if own not in line for w in line.split() if w not in captions[row]
        ]
        if left and own in " ".join(COLOURS).split() and re.search(rf"\b{own}\b", captions[row]):
            words[row], left = far[rng.integers(len(far))], left - 1
            captions[row] = re.sub(rf"\b{own}\b", words[row], captions[row])
    return rows.assign(caption=captions, word=words, wrong=np.array(words) != "")


def magic_captions(folder: Path) -> pd.DataFrame:
    """A published captioner's sentences for COCO photos. `wrong` is model-labelled."""
    labels = json.loads(Path(__file__).with_name("magic_labels.json").read_bytes())
    written, references = (
        json.loads((folder / f"metrics/magic_coco.{name}.json").read_bytes())
        for name in ("predictions", "references")
    )
    photos = {photo.name[-16:]: str(photo) for photo in (folder / "coco/images").iterdir()}
    names = {own["id"]: own["file_name"][-16:] for own in references["images"]}
    rows = [
        (photos[names[own["image_id"]]], own["caption"].strip(), own["image_id"] in labels["wrong"])
        for own in written
        if own["image_id"] in labels["right"] + labels["wrong"]
    ]
    return pd.DataFrame(rows, columns=["image", "caption", "wrong"])


def written_captions(folder: Path) -> pd.DataFrame:
    """What simicl's two captioners wrote for COCO photos. `wrong` is model-labelled."""
    rows = pd.read_csv(Path(__file__).with_name("written_labels.csv"))
    return rows.assign(image=[str(folder / "coco/images" / name) for name in rows["image"]])


def expert_ratings(folder: Path, captions: dict[Path, list[str]]) -> pd.DataFrame:
    """What a retrieval system gave for Flickr8k's photos, with three experts' RATINGS from 1 to 4.

    `is_own` marks a caption that was written for that photo.
    """
    names, images = ["photo", "source", *RATINGS], folder / "flickr8k/images"
    rows = pd.read_csv(folder / "flickr8k/ExpertAnnotations.txt", sep="\t", names=names)
    sources = rows["source"].str.split("#")
    rows["caption"] = [captions[images / name][int(number)] for name, number in sources]
    rows["is_own"] = [
        text in captions[images / name] for name, text in rows[["photo", "caption"]].to_numpy()
    ]
    return rows.assign(image=[str(images / name) for name in rows["photo"]])


def rated_captions(
    folder: Path, captions: dict[Path, list[str]], photos: list[Path]
) -> pd.DataFrame:
    """Those of `photos` that the experts found clearly right or wrong."""
    rows = expert_ratings(folder, captions)
    rows["wrong"] = (mean := rows[RATINGS].mean(axis=1)) <= HIGHEST_WRONG_RATING
    is_clear = rows["wrong"] | (mean >= LOWEST_RIGHT_RATING)
    rows = rows[is_clear & rows["image"].isin(list(map(str, photos)))]
    return rows[["image", "caption", "wrong"]].reset_index(drop=True)


class Finder:
    """The findings of many files among the same photos, which it looks at only once."""

    def __init__(self, images: pd.Series, encoder: str = DEFAULT_ENCODER) -> None:
        self._encoder = encoder
        self._photos = prepare_photos(Path(), images.unique().tolist())

    def table(self, rows: pd.DataFrame) -> PairTable:
        pairs = self._photos.pairs.set_index("image").loc[rows["image"]].reset_index()
        pairs["duplicate_of"] = pairs["duplicate_of"].where(
            pairs["duplicate_of"].isin(rows["image"])
        )
        pairs = pairs.assign(
            caption=rows["caption"].str.strip().to_numpy(), row=pairs.index, split=""
        )
        return PairTable(pairs, self._photos.place)

    def __call__(
        self, rows: pd.DataFrame, vlm: str | None = None, rivals: bool = True
    ) -> pd.DataFrame:
        """With the other columns of `rows`."""
        found = find(self.table(rows), Models(self._encoder, vlm, rivals=rivals)).table
        others = rows.drop(columns=["image", "caption"]).reset_index(drop=True)
        return found.join(others).assign(doubted=found["action"] != "keep")
