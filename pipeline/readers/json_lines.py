"""One JSON object a line, as in Hugging Face's metadata.jsonl."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..datasets.text_files import read_text
from ..errors import InputError
from .json_list import object_records
from .records import Columns, Record


def read_json_lines(path: Path, given: Columns) -> Iterator[Record]:
    rows = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            if line.strip():
                rows.append((f"{path}, line {number}", json.loads(line)))
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{path}, line {number} is not valid JSON: {cause}.") from error
    return object_records(path, rows, given)
