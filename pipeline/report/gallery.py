"""Pairs and test captions beside their photos, and the command that reviews the doubted ones."""

import base64
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import ImageOps

from ..core.params import dataset_root, read_params
from ..curation.findings import is_wrong
from ..curation.reasons import KEEP
from ..pairs.photos import as_jpeg, shrunk
from ..pairs.table import PAIRS_FILE, PairTable
from ..scoring.similarity import DEFAULT_ENCODER

PAIRS_IN_A_ROW = 12
TEST_PHOTOS = 8
THUMBNAIL = (220, 220)
COLUMN_OPTIONS = ("image_column", "caption_column", "group_column")

Shown = dict[Any, Any]  # the template's values


def review_command(file: Path, **options: object) -> str:
    """The `simicl clean` that writes the review page of `file`. Empty options stay out."""
    output = "cleaned"  # a folder, for a folder or for shards
    if file.is_file():
        stem = file.name.partition(".")[0].lstrip("-")
        output = f"{stem}.cleaned{''.join(file.suffixes)}"
    given = [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value]
    words = ["simicl", "clean", str(file), *given, "-o", output, "--review", "review.html"]
    return shlex.join(words)


def study_review_command(folder: Path, encoder: str | None) -> str:
    """Of the table in `folder`, which needs no path of this machine. Shards alone must be named,
    since `clean` finds their pictures only by reading them."""
    table, model = PairTable.load(folder), None if encoder == DEFAULT_ENCODER else encoder
    name = table.place.dataset
    if not name or (table.photo_folder / table.pairs["image"].iloc[0]).is_file():
        return review_command(folder / PAIRS_FILE, model=model)
    entry = read_params()["datasets"][name]
    shards = dataset_root(name) / Path(entry.get("file") or "").expanduser()
    return review_command(shards, model=model, **{key: entry.get(key) for key in COLUMN_OPTIONS})


def gallery(
    method: str, scores: pd.DataFrame, findings: pd.DataFrame | None, photo_folder: Path
) -> Shown:
    """`findings` has the rows of `scores`."""
    pairs = scores[
        scores.columns.intersection(["image", "caption", "score", "difficulty", "bucket"])
    ]
    if findings is not None:  # with the captions that were scored, though a method replaced them
        found = {column: findings[column] for column in ("image", "caption", "doubt", "reason")}
        pairs = pairs.assign(**found, wrong=is_wrong(findings))
    hardest = pairs.nlargest(PAIRS_IN_A_ROW, "difficulty")
    rows = {"Hardest": hardest, "Easiest": pairs.nsmallest(PAIRS_IN_A_ROW, "difficulty")}
    if findings is not None:
        others = pairs[pairs["wrong"] & ~pairs.index.isin(hardest.index)]
        rows["Other pairs that are probably wrong"] = others.nlargest(PAIRS_IN_A_ROW, "doubt")
    return {
        "method": method,
        "pairs": len(pairs),
        "buckets": int(pairs["bucket"].max()) if "bucket" in pairs else 1,
        "wrong": None if findings is None else int(pairs["wrong"].sum()),
        "rows": {heading: pictured(own, photo_folder) for heading, own in rows.items()},
    }


def doubted_references(findings: pd.DataFrame, photo_folder: Path) -> Shown:
    doubted = findings.assign(wrong=is_wrong(findings))[findings["action"] != KEEP]
    worst = doubted.nlargest(PAIRS_IN_A_ROW, "doubt").drop(columns="score", errors="ignore")
    return {"all": len(findings), "doubted": len(doubted), "worst": pictured(worst, photo_folder)}


def examples(
    captions: Mapping[str, Any], references: Mapping[str, Sequence[str]], photo_folder: Path | None
) -> list[Shown]:
    images = list(references)
    return [
        {
            "image": image,
            "picture": photo_folder and _thumbnail(photo_folder / image),
            "reference": references[image][0],
            "captions": {method: own[image] for method, own in captions.items()},
        }
        for image in images[:: max(1, len(images) // TEST_PHOTOS)][:TEST_PHOTOS]
    ]


def pictured(pairs: pd.DataFrame, photo_folder: Path) -> list[Shown]:
    """Each row, without its empty cells."""
    return [
        pair.dropna().to_dict() | {"picture": _thumbnail(photo_folder / pair["image"])}
        for _, pair in pairs.iterrows()
    ]


def _thumbnail(path: Path) -> str:
    padded = ImageOps.pad(shrunk(path, max(THUMBNAIL)), THUMBNAIL, color="white")
    return data_url(as_jpeg(padded, 80), "jpeg")


def data_url(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
