"""Shards as img2dataset and `datasets` write them, for the benchmarks and the tests."""

import io
import json
import tarfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageChops, ImageFilter

Pair = tuple[bytes, str]

ORDINARY, PHONE = (640, 480), (4000, 3000)


def enlarged(photos: Sequence[Path], size: tuple[int, int]) -> Iterator[bytes]:
    """As JPEGs. Enlarging leaves no fine detail, so a phone's get grain and other photos' edges."""
    detail = _fine_detail(photos) if size == PHONE else None
    for photo in photos:
        picture = Image.open(photo).convert("RGB").resize(size)
        picture = ImageChops.add(picture, detail, offset=-128) if detail else picture
        picture.save(buffer := io.BytesIO(), "JPEG", quality=90)
        yield buffer.getvalue()


def _fine_detail(photos: Sequence[Path]) -> Image.Image:
    mosaic, side = Image.new("L", PHONE), 200
    corners = [(x, y) for x in range(0, PHONE[0], side) for y in range(0, PHONE[1], side)]
    for number, corner in enumerate(corners):
        mosaic.paste(Image.open(photos[number % len(photos)]).crop((0, 0, side, side)), corner)
    edges = np.asarray(mosaic, np.float32) - np.asarray(mosaic.filter(ImageFilter.BoxBlur(2)))
    grain = np.random.default_rng(0).standard_normal(edges.shape, np.float32)
    levels = (128.5 + edges / 2 + 3 * grain).clip(0, 255)
    return Image.fromarray(levels.astype(np.uint8)).convert("RGB")


def write_members(
    path: Path, members: Iterable[tuple[str, bytes]], compressed: bool = False
) -> None:
    with tarfile.open(path, "w:gz") if compressed else tarfile.open(path, "w") as tar:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def write_tar(path: Path, pairs: Sequence[Pair], first_key: int, compressed: bool = False) -> None:
    def sample(key: str, picture: bytes, caption: str) -> Mapping[str, bytes]:
        about = json.dumps({"key": key, "caption": caption, "url": f"https://example.org/{key}"})
        return {
            f"{key}.jpg": picture,
            f"{key}.json": about.encode(),
            f"{key}.txt": caption.encode(),
        }

    samples = (sample(f"{key:09}", *pair) for key, pair in enumerate(pairs, first_key))
    write_members(path, (member for own in samples for member in own.items()), compressed)


def write_parquet(path: Path, pairs: Sequence[Pair], first_key: int) -> None:
    rows = [
        {"image": {"bytes": picture, "path": f"{key:09}.jpg"}, "text": caption, "id": key}
        for key, (picture, caption) in enumerate(pairs, first_key)
    ]
    features = {"image": {"_type": "Image"}, "text": {"dtype": "string", "_type": "Value"}}
    features["id"] = {"dtype": "int64", "_type": "Value"}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows).replace_schema_metadata(about), path, 100)


def write_shards(folder: Path, pairs: Sequence[Pair], size: int, kind: str = "tar") -> list[Path]:
    """`kind` is tar, tar.gz or parquet."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {at: folder / f"{at // size:05}.{kind}" for at in range(0, len(pairs), size)}
    for start, path in paths.items():
        if kind == "parquet":
            write_parquet(path, pairs[start : start + size], start)
        else:
            write_tar(path, pairs[start : start + size], start, kind == "tar.gz")
    return list(paths.values())
