"""A JSON list of objects with a caption or a list of them, as BLIP and LAVIS write."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from .records import Columns, Record, table_records


def read_json_list(content: list[Any], path: Path, given: Columns) -> Iterator[Record]:
    rows = [(f"{path}, record [{number}]", row) for number, row in enumerate(content)]
    return object_records(path, rows, given)


def object_records(path: Path, rows: Sequence[tuple[str, Any]], given: Columns) -> Iterator[Record]:
    for origin, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{origin} is not an object with a photo and a caption.")
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    return table_records(path, names, rows, given) if rows else iter(())
