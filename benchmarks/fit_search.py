"""Fit the untrained encoder's calibration on Flickr8k's validation split, and write it.

python -m benchmarks.fit_search
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product

import numpy as np
import typer

from simicl.core.files import write_record
from simicl.encoders.cached import CachedEncoder
from simicl.pairs.sentences import WORD
from simicl.retrieval.collection import DIRECTIONS, IMAGE_TO_TEXT, TEXT_TO_IMAGE, Collection
from simicl.retrieval.confidence import (
    MATCHES,
    SHIPPED_FILE,
    Scale,
    stating_words,
    thing_features,
)
from simicl.retrieval.retriever import PlainRetriever
from simicl.retrieval.search import UNCALIBRATED
from simicl.retrieval.trials import calibrate, fit_scale, gallery_sizes
from simicl.scoring.similarity import DEFAULT_ENCODER

from .search_data import collection_of
from .search_things import ABSENT, SCENES, SUBJECTS, THINGS

SOURCE = "Flickr8k's 1,000 validation photos and their captions"
SOURCE_OF_ONE = "Flickr8k's 1,000 validation photos and one caption of each"
ABSENT_THINGS = 0.25  # a word is tried more lightly than a description
GALLERIES = 6  # for each query and size


def labelled_queries(photos: Collection) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each with the photos of which two captions name it, and those of which any does."""
    words = [{w.rstrip("s") for w in WORD.findall(text.lower())} for text in photos.captions]

    def naming(names: str) -> np.ndarray:
        stems = {name.rstrip("s") for name in names.split("/")}
        return np.bincount(photos.photo_of_caption, [bool(stems & own) for own in words])

    for number, names in enumerate(THINGS.split()):
        name = names.partition("/")[0]
        yield "a " * (number % 2) + name, naming(name) > 1, naming(names) > 0
    for (subject, who), (scene, where) in product(SUBJECTS.items(), SCENES.items()):
        both = np.minimum(naming(who), naming(where))
        yield f"{subject} {scene}", both > 1, both > 0


def fit_things(photos: Collection, encoder: CachedEncoder, rng: np.random.Generator) -> Scale:
    present = [query for query in labelled_queries(photos) if query[1].any()]
    none = np.zeros(len(photos.images), bool)
    absent = [(" ".join(text.split()), none, none) for text in ABSENT.split(",")]
    queries = [*present, *(absent[n % len(absent)] for n in range(len(present)))]
    texts = [text for text, _, _ in queries]
    plain = PlainRetriever(encoder)
    table = plain.embed_words(plain.words(texts)) @ plain.embed_photos(photos.vectors).T

    features, right, is_absent = [], [], []
    for (text, clear, fitting), cosines in zip(queries, table.cpu().numpy(), strict=True):
        for size in gallery_sizes(len(cosines)) * GALLERIES:
            order = rng.permutation(len(cosines))
            gallery = np.roll(order, -clear[order].argmax())[:size]
            best = gallery[np.argsort(-cosines[gallery])[:MATCHES]]
            features.append(thing_features(cosines[best], size, stating_words(text)))
            right.append(fitting[best])
            is_absent.append(not clear.any())
    return fit_scale(features, right, np.array(is_absent), ABSENT_THINGS, np.ones(len(right), bool))


def main() -> None:
    encoder, rng = CachedEncoder(DEFAULT_ENCODER), np.random.default_rng(0)
    retriever, photos = PlainRetriever(encoder), collection_of("val", encoder)
    unfitted = replace(UNCALIBRATED, source=SOURCE)
    fitted = {way: calibrate(retriever, photos, way, unfitted, rng) for way in DIRECTIONS}
    fitted[TEXT_TO_IMAGE] = replace(fitted[TEXT_TO_IMAGE], things=fit_things(photos, encoder, rng))
    sparse = photos.with_captions(len(photos.images))
    for_one = calibrate(retriever, sparse, IMAGE_TO_TEXT, unfitted, rng)
    about = {key: encoder.recipe[key] for key in ("encoder", "encoder_sha256")}
    calibrations = {
        "directions": {way: asdict(own) for way, own in fitted.items()},
        "one_caption_each": {IMAGE_TO_TEXT: asdict(replace(for_one, source=SOURCE_OF_ONE))},
    }
    write_record(SHIPPED_FILE, about | calibrations)


if __name__ == "__main__":
    typer.run(main)
