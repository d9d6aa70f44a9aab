"""Write pairs as a new caption file, which simicl, and other tools, read back."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..core.errors import InputError
from ..core.files import write_table, write_text
from .delimited import write_new
from .records import Record

SUFFIXES = [".csv", ".tsv", ".jsonl", ".json", ".parquet"]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a cleaned caption file must end in {', '.join(SUFFIXES)}.")


def easiest_share(scores: pd.DataFrame, share: float, records: Sequence[Record]) -> pd.DataFrame:
    """In their first order, with the splits that the caption file gave."""
    easiest = scores.nsmallest(max(1, round(share * len(scores))), "difficulty").sort_index()
    kept = easiest[["image", "caption"]]
    splits = {record.image: record.split for record in records if record.split}
    return kept.assign(split=kept["image"].map(splits).fillna("")) if splits else kept


def write_caption_file(path: Path, pairs: pd.DataFrame) -> None:
    objects = [json.dumps(row, ensure_ascii=False) for row in pairs.to_dict("records")]
    match path.suffix.lower():
        case ".parquet":
            write_table(path, pairs)
        case ".jsonl":
            write_text(path, "".join(f"{row}\n" for row in objects))
        case ".json":
            write_text(path, "[\n" + ",\n".join(objects) + "\n]\n")
        case suffix:
            rows = [list(pairs.columns), *pairs.to_numpy().tolist()]
            write_new(path, rows, "," if suffix == ".csv" else "\t")
