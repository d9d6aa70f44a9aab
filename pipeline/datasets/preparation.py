"""From a source to the table of pairs: every photo is decoded once and named by its content."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from PIL import Image, UnidentifiedImageError

from ..errors import InputError, bullet_list
from ..files import file_digest
from ..progress import progress_bar
from .photos import open_photo
from .source import Pair, Source
from .table import PairTable

# Pillow's plug-ins report damage with any of these.
UNREADABLE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)


def prepare_pairs(source: Source) -> PairTable:
    if source.draw_photos:
        source.draw_photos()
    origins = source.photo_origins()
    digests: dict[str, str] = {}
    broken: list[str] = []

    def inspect(image: str) -> None:
        path = source.photo_folder / image
        try:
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
    if broken:
        raise InputError(f"{len(broken)} photo(s) cannot be read:{bullet_list(sorted(broken))}")

    pairs = pd.DataFrame(source.pairs, columns=Pair._fields).drop(columns="origin")
    of_photo = {"sha256": digests, "id": source.ids, "domain": source.domains}
    columns = {name: pairs["image"].map(values) for name, values in of_photo.items() if values}
    return PairTable(pairs.assign(**columns), source.photo_folder, source.regions)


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
