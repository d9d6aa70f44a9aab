"""An Excel workbook's sheet of pairs, read as the CSV file that it would be saved as.

It is written as that CSV file too, since no library keeps all of a workbook while rows go.
"""

import io
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError, first_line
from .delimited import as_new_line, read_delimited
from .records import BYTE_ORDER_MARK, LARGEST_FILE, Document, Hints, content_of

WORKBOOK = ".xlsx"


def read_workbook(path: Path, hints: Hints) -> Document:
    documents, errors = {}, []
    for title, lines in _sheets(path).items():
        try:
            document = read_delimited(path, BYTE_ORDER_MARK, lines, hints)
        except InputError as error:
            errors.append(error)
        else:
            documents[title] = document
    documents = {title: own for title, own in documents.items() if own.records}
    if len(documents) > 1:
        raise InputError(
            f"{path} has several sheets of pairs ({', '.join(documents)}). Save one alone, or join "
            "them into one with a column `split`."
        )
    if not documents:
        raise errors[0] if errors else InputError(f"{path} holds no captions.")
    title, document = documents.popitem()
    notes = [f"Read only the sheet {title!r} of {path.name}."] if errors else []
    return replace(document, notes=[*document.notes, *notes])


def _sheets(path: Path) -> dict[str, list[str]]:
    """The visible ones that hold something, with a line for each row. A formula gives its value."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    content, sheets = io.BytesIO(content_of(path)), {}
    try:
        with zipfile.ZipFile(content) as parts:
            if sum(part.file_size for part in parts.infolist()) > LARGEST_FILE:
                raise ValueError("it unpacks to more than the limit of 1 GiB")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = load_workbook(content, read_only=True, data_only=True)
            for sheet in (own for own in book.worksheets if own.sheet_state == "visible"):
                sheet.reset_dimensions()  # which some programs state wrongly
                rows = [
                    [unescape(cell) if isinstance(cell, str) else cell for cell in row]
                    for row in sheet.iter_rows(values_only=True)
                ]
                if any(cell is not None for row in rows for cell in row):
                    width = max(map(len, rows))
                    sheets[sheet.title] = [
                        as_new_line(row + [None] * (width - len(row)) if row else row, ",")
                        for row in rows
                    ]
    except Exception as error:  # its parsers raise errors of every kind
        raise InputError(
            f"{path} cannot be read as a workbook: {first_line(error)}. If it has a password, "
            "save it without one, or as CSV."
        ) from error
    return sheets
