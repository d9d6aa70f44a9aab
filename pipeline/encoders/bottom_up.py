"""Bottom-up region features (Anderson et al., 2018): TSV files, or one .npz for each photo."""

import base64
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..core.errors import InputError, bullet_list

TSV_COLUMNS = ["image_id", "image_w", "image_h", "num_boxes", "boxes", "features"]
MOST_REGIONS = 1000
LARGEST_VALUE = float(np.finfo(np.float16).max)

_ROW_START = re.compile(rb'(?:\xef\xbb\xbf)?"?([^\t"]+)"?(?:\t"?\d+"?){3}\t')


@dataclass(frozen=True)
class Location:
    file: Path
    line: int = 0  # of a TSV file
    offset: int = 0

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else str(self.file)

    def read(self) -> np.ndarray:
        """(regions, width) in float16."""
        try:
            regions = self._read_row() if self.line else self._read_archive()
        except (ValueError, OSError, EOFError, BadZipFile, zlib.error) as error:
            raise InputError(f"{self}: its features cannot be read: {error}") from error
        if regions.ndim != 2 or not regions.size or len(regions) > MOST_REGIONS:
            raise InputError(
                f"{self}: expected 1 to {MOST_REGIONS} rows of features, not {regions.shape}."
            )
        if not np.abs(regions).max() <= LARGEST_VALUE:
            raise InputError(f"{self}: a feature is not a number, or beyond ±{LARGEST_VALUE:.0f}.")
        return regions.astype(np.float16)

    def _read_archive(self) -> np.ndarray:
        with self.file.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if "feat" not in archive:
                raise ValueError(f"it has no array 'feat', only {', '.join(archive)}")
            return np.asarray(archive["feat"], dtype=np.float32)

    def _read_row(self) -> np.ndarray:
        with self.file.open("rb") as file:
            file.seek(self.offset)
            cells = [cell.strip(b'" ') for cell in file.readline().rstrip().split(b"\t")]
        if len(cells) != len(TSV_COLUMNS):
            raise ValueError(f"it has {len(cells)} columns, not {', '.join(TSV_COLUMNS)}")
        values = np.frombuffer(base64.b64decode(cells[-1], validate=True), "<f4")
        return values.reshape(int(cells[3]), -1)


def region_files(source: Path) -> list[Path]:
    """`source` is a TSV file, or a folder of .npz or TSV files, among them `train.tsv.0`."""
    if source.is_file():
        return [source]
    files = [file for file in sorted(source.rglob("[!.]*")) if _is_archive(file) or _is_tsv(file)]
    if not files:
        raise InputError(f"{source} is neither a TSV file nor a folder with .npz or .tsv files.")
    return files


def find_regions(source: Path, photos: pd.DataFrame) -> list[Location]:
    """The place of each photo's features, under the one naming that covers the most photos."""
    places: dict[str, Location] = {}
    for file in region_files(source):
        for name, place in [(file.stem, Location(file))] if _is_archive(file) else _rows(file):
            places.setdefault(name, place)  # a resumed extraction repeats rows

    names = max(_namings(photos), key=lambda names: len(places.keys() & names.values()))
    if missing := [image for image, name in names.items() if name not in places]:
        raise InputError(
            f"{source} has no features for {len(missing)} photo(s). It names its own like "
            f"{next(iter(places))!r}.{bullet_list(missing)}"
        )
    owners: dict[str, str] = {}
    for image, name in names.items():
        if owners.setdefault(name, image) != image:
            raise InputError(f"{places[name]} would serve both {owners[name]} and {image}.")
    return [places[name] for name in names.values()]


def _is_archive(file: Path) -> bool:
    return file.suffix.lower() == ".npz"


def _is_tsv(file: Path) -> bool:
    return re.search(r"\.tsv(\.\d+)?$", file.name, re.IGNORECASE) is not None


def _rows(file: Path) -> Iterator[tuple[str, Location]]:
    """Passes over empty rows, and a title or header at the top."""
    offset, started = 0, False
    problem = f"expected tabs between {', '.join(TSV_COLUMNS)}"
    with file.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            if row := _ROW_START.match(line):
                started = True
                yield row[1].decode(errors="replace").strip(), Location(file, number, offset)
            elif started and line.strip():
                raise InputError(f"{file}, line {number}: {problem}.")
            offset += len(line)
    if not started:
        raise InputError(f"{file} has no row of features: {problem}.")


def _namings(photos: pd.DataFrame) -> Iterator[Mapping[str, str]]:
    paths = {image: Path(image) for image in photos["image"]}
    yield {image: path.stem for image, path in paths.items()}
    yield {image: path.name for image, path in paths.items()}
    # COCO_val2014_000000391895.jpg is 391895.
    yield {image: re.sub(r"^(.*_)?0*(?=\d+$)", "", path.stem) for image, path in paths.items()}
    if "id" in photos:
        yield dict(zip(photos["image"], photos["id"], strict=True))
