"""Write a table as a new file, which simicl and other tools read back."""

import json
from pathlib import Path

import pandas as pd

from ..core.errors import InputError
from ..core.files import write_table, write_text
from .delimited import as_new_line
from .records import BYTE_ORDER_MARK

SUFFIXES = [".csv", ".tsv", ".jsonl", ".json", ".parquet"]


def check_suffix(path: Path, what: str) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: {what} must end in {', '.join(SUFFIXES)}.")


def export_table(path: Path, table: pd.DataFrame) -> None:
    """In a spreadsheet's file, a list becomes its words with spaces between them."""
    if (suffix := path.suffix.lower()) == ".parquet":
        write_table(path, table)
        return
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    if suffix in (".csv", ".tsv"):
        cells = ([" ".join(v) if isinstance(v, list) else v for v in row.values()] for row in rows)
        separator = "," if suffix == ".csv" else "\t"
        lines = "".join(as_new_line(row, separator) for row in [list(table.columns), *cells])
        write_text(path, BYTE_ORDER_MARK + lines)  # without the mark, Excel misreads UTF-8
        return
    objects = [json.dumps(row, ensure_ascii=False) for row in rows]
    as_lines = "".join(f"{line}\n" for line in objects)
    write_text(path, as_lines if suffix == ".jsonl" else "[\n" + ",\n".join(objects) + "\n]\n")
