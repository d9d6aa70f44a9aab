"""Flickr8k's splits and COCO as collections of the default encoder's vectors."""

from pathlib import Path

import pandas as pd

from simicl.encoders.cached import CachedEncoder
from simicl.pairs.source import prepare_photos
from simicl.retrieval.collection import Collection, embed_table

from .curation_data import DEFAULT_FOLDER, CurationData

LISTS = {"val": "Flickr_8k.devImages.txt", "test": "Flickr_8k.testImages.txt"}


def collection_of(name: str, encoder: CachedEncoder) -> Collection:
    """`name` is val, test or coco."""
    captions = CurationData(DEFAULT_FOLDER).captions
    if name in LISTS:
        listed = (DEFAULT_FOLDER / "flickr8k" / LISTS[name]).read_text().split()
        photos = [DEFAULT_FOLDER / "flickr8k/images" / image for image in listed]
    else:
        photos = [photo for photo in captions if photo.is_relative_to(DEFAULT_FOLDER / name)]
    vectors = embed_table(prepare_photos(Path(), list(map(str, photos))), encoder)
    rows = [(str(photo), caption) for photo in photos for caption in captions[photo]]
    return Collection.of(pd.DataFrame(rows, columns=["image", "caption"]), vectors)
