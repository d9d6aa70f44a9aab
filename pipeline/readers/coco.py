"""COCO's caption annotations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..datasets.coco_files import parse_annotations
from .records import Record


def read_coco(content: Any, path: Path) -> Iterator[Record]:
    parsed = parse_annotations(content, path, allow_empty=True)
    names = {photo["id"]: photo["file_name"] for photo in parsed["images"]}
    for number, row in enumerate(parsed["annotations"]):
        yield Record(names[row["image_id"]], row["caption"], f"{path}, annotations[{number}]")
