"""COCO's two JSON layouts: caption annotations, and a system's results."""

from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import BeforeValidator, StringConstraints
from typing_extensions import TypedDict

from ..errors import InputError, bullet_list
from .json_files import Filled, Text, read_json, validated

# Tools write the same id as 42 or as "42".
Id = Annotated[Filled, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class Photo(TypedDict):
    id: Id
    file_name: Filled
    domain: NotRequired[Annotated[str, StringConstraints(pattern=r"^\w[\w -]{0,50}$")]]  # nocaps


class Caption(TypedDict):
    image_id: Id
    caption: Text


class Captions(TypedDict):
    annotations: list[Caption]


class Annotations(Captions):
    images: list[Photo]


def parse_annotations(content: Any, path: Path, allow_empty: bool = False) -> Annotations:
    parsed = validated(content, Annotations, path, "COCO's caption layout")
    problems = []
    first: dict[str, int] = {}
    for number, photo in enumerate(parsed["images"]):
        if first.setdefault(photo["id"], number) != number:
            problems.append(f"images[{number}]: images[{first[photo['id']]}] has the same id")
    for number, row in enumerate(parsed["annotations"]):
        if row["image_id"] not in first:
            problems.append(f"annotations[{number}]: no image has the id {row['image_id']}")
        elif not (row["caption"] or allow_empty):
            problems.append(f"annotations[{number}]: the caption is empty")
    if problems:
        raise InputError(f"{path} has {len(problems)} bad record(s):{bullet_list(problems)}")
    return parsed


def read_references(path: Path) -> dict[str, list[str]]:
    """The captions of each image id. Scoring needs no `images`."""
    references: dict[str, list[str]] = {}
    for row in validated(read_json(path), Captions, path, "COCO's caption layout")["annotations"]:
        references.setdefault(row["image_id"], []).append(row["caption"])
    return references


def read_results(path: Path) -> dict[str, str]:
    """The one caption of each image id."""
    layout = 'COCO\'s result layout, [{"image_id": ..., "caption": ...}, ...]'
    rows = validated(read_json(path), list[Caption], path, layout)
    first: dict[str, int] = {}
    repeats = [
        f"image {row['image_id']} (records [{first[row['image_id']]}] and [{number}])"
        for number, row in enumerate(rows)
        if first.setdefault(row["image_id"], number) != number
    ]
    if repeats:
        raise InputError(
            f"{path} has {len(repeats)} duplicate prediction(s):{bullet_list(repeats)}"
        )
    if not rows:
        raise InputError(f"{path} holds no predictions.")
    return {row["image_id"]: row["caption"] for row in rows}
