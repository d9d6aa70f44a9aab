"""Karpathy's split files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..datasets.karpathy import nested_name, parse_photos
from .records import Record


def read_karpathy(content: Any, path: Path) -> Iterator[Record]:
    for number, photo in enumerate(parse_photos(content, path)):
        for sentence in photo.get("sentences", []):
            origin = f"{path}, images[{number}]"
            yield Record(nested_name(photo), sentence["raw"], origin, photo["split"])
