"""Searches by text with and without rival words, on COCO's captions and a shop's titles.

python -m benchmarks.search_rivals

The constants were chosen on every second query, and this reports the others.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from simicl.encoders.cached import CachedEncoder
from simicl.pairs.rival_words import LISTED, LISTED_WORDS, words_of
from simicl.pairs.source import prepare_photos
from simicl.retrieval.collection import Collection, embed_table
from simicl.retrieval.search import Searcher
from simicl.scoring.similarity import DEFAULT_ENCODER

from .curation_data import DEFAULT_FOLDER
from .search_data import collection_of

COLOURS = LISTED[0].words
SHADES = {"navy blue": "blue", "maroon": "red", "silver": "grey", "charcoal": "grey"}
# The shop's types that answer each word.
WARES = {
    "shirt": ["Shirts", "Tshirts"],
    "handbag": ["Handbags"],
    "wallet": ["Wallets"],
    "dress": ["Dresses"],
    "heel": ["Heels"],
    "flip flop": ["Flip Flops"],
}

Search = tuple[str, str, np.ndarray, np.ndarray]  # its set, the query, photos, which are right


def searches(encoder: CachedEncoder) -> Iterator[Search]:
    coco, rng = collection_of("coco", encoder), np.random.default_rng(0)
    titles = pd.read_csv(DEFAULT_FOLDER / "products/titles.csv")
    table = prepare_photos(Path(DEFAULT_FOLDER, "products/images"), titles["image"].tolist())
    shop = Collection.of(titles, embed_table(table, encoder))
    for name, photos, count, has_colour in (
        ("captions with a colour", coco, 240, True),
        ("captions with another listed word", coco, 160, False),
        ("titles with a colour", shop, 160, True),
    ):
        listed = [LISTED_WORDS.intersection(words_of(text)) for text in photos.captions]
        fit = [n for n, own in enumerate(listed) if own and own.isdisjoint(COLOURS) != has_colour]
        for number in rng.permutation(fit)[1:count:2]:
            right = np.arange(len(photos.images)) == photos.photo_of_caption[number]
            yield name, photos.captions[number], photos.vectors, right
    colours = titles["colour"].str.lower().replace(SHADES)
    for ware, types in WARES.items():
        for colour in COLOURS[:11]:
            right = (titles["type"].isin(types) & (colours == colour)).to_numpy()
            name = f"a colour and a ware, {'there' if right.any() else 'not there'}"
            yield (
                name,
                f"{'an' if colour == 'orange' else 'a'} {colour} {ware}",
                shop.vectors,
                right,
            )


def main() -> None:
    encoder, rows = CachedEncoder(DEFAULT_ENCODER), []
    searchers = {tried: Searcher(encoder, tries_rivals=tried) for tried in (False, True)}
    for name, query, photos, right in searches(encoder):
        for tried, searcher in searchers.items():
            result = searcher.photos_by_text(query, photos, 1)
            hit, chance = float(right[result.matches[0].target]), result.matches[0].confidence or 0
            rows.append((name, tried, hit, chance, (hit - chance) ** 2, float(result.unsure)))
    columns = ["set", "rivals", "R@1", "confidence", "Brier", "warned"]
    groups = pd.DataFrame(rows, columns=columns).groupby(["set", "rivals"])
    print((100 * groups.mean()).round(1).assign(queries=groups.size()).to_string())


if __name__ == "__main__":
    typer.run(main)
