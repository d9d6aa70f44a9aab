"""From a source to the table of pairs: every photo is decoded once and named by its content."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from PIL import Image, UnidentifiedImageError

from ..errors import InputError, bullet_list
from ..files import file_digest
from ..progress import progress_bar
from .photos import open_photo
from .source import SKIP_ADVICE, Pair, Source
from .table import PairTable

# Pillow's plug-ins report damage with any of these.
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
LARGEST_PHOTO = 2**30


def inspect_photos(folder: Path, origins: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The SHA-256 of each photo that opens, and a line for each that does not."""
    digests: dict[str, str] = {}
    broken: list[str] = []

    def inspect(image: str) -> None:
        path = folder / image
        try:
            if path.stat().st_size > LARGEST_PHOTO:
                raise ValueError("larger than the limit of 1 GiB")
            open_photo(path)
            digests[image] = file_digest(path)
        except UnidentifiedImageError:
            broken.append(f"{path} ({origins[image]}): not a picture in a known format")
        except UNREADABLE as error:
            broken.append(f"{path} ({origins[image]}): {error}")

    with (
        ThreadPoolExecutor() as pool,
        progress_bar("Checking photos", len(origins), "photo") as bar,
    ):
        for _ in pool.map(inspect, origins):
            bar.update()
    return digests, sorted(broken)


def prepare_pairs(source: Source) -> PairTable:
    if source.draw_photos:
        source.draw_photos()
    digests, broken = inspect_photos(source.photo_folder, source.photo_origins())
    if broken and not (source.skip_broken and digests):
        advice = f"\n{SKIP_ADVICE}" if source.skip_broken is False else ""
        raise InputError(
            f"{len(broken)} photo(s) cannot be read:{bullet_list(broken, len(broken))}{advice}"
        )

    whole = [pair for pair in source.pairs if pair.image in digests]
    notes = [*source.notes]
    if broken:
        skipped = len(source.pairs) - len(whole)
        notes.append(f"Skipped {skipped} pair(s) for {len(broken)} broken photo(s).")
    pairs = pd.DataFrame(whole, columns=Pair._fields).drop(columns="origin")
    of_photo = {"sha256": digests, "id": source.ids, "domain": source.domains}
    columns = {name: pairs["image"].map(values) for name, values in of_photo.items() if values}
    return PairTable(pairs.assign(**columns), source.photo_folder, source.regions, notes)


def prepare_photos(folder: Path, images: Sequence[str]) -> PairTable:
    """For photos that have no captions."""
    source = Source([Pair(image, "", "test", "as given") for image in images], folder)
    source.existing_files()
    return prepare_pairs(source)


def photos_in_several_splits(table: PairTable) -> list[str]:
    """Copies of one file that lie in different splits, and so leak between them."""
    photos = table.pairs.drop_duplicates("image")
    leaked = photos[photos.groupby("sha256")["split"].transform("nunique") > 1]
    labels = leaked["image"] + " (" + leaked["split"] + ")"
    return [" = ".join(copies) for _, copies in labels.groupby(leaked["sha256"], sort=False)]


def photos_seen_in_training(test_set: PairTable, training: PairTable) -> int:
    """By content or by file name, since data sets re-encode the photos that they share."""
    photos = test_set.pairs.drop_duplicates("image")
    names, trained = (rows["image"].str.rpartition("/")[2] for rows in (photos, training.pairs))
    return int((photos["sha256"].isin(training.pairs["sha256"]) | names.isin(trained)).sum())
