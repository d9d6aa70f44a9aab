"""Rows of numbers in a temporary file, for what is too large to hold for a million photos."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterable
from typing import Self

import numpy as np


class DiskRows:
    """It reads and writes, since the pages of a memory map would count as the process's memory."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(buffering=0), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @classmethod
    def of_blocks(cls, blocks: Iterable[tuple[Iterable[int], np.ndarray]]) -> Self:
        own = cls()
        for positions, rows in blocks:
            own.put(positions, rows)
        return own

    def put(self, positions: Iterable[int], rows: np.ndarray) -> None:
        """All rows have one shape and type."""
        with self._lock:
            self._shape, self._dtype = rows.shape[1:], rows.dtype
            for position, row in zip(positions, rows, strict=True):
                self._file.seek(position * row.nbytes)
                if self._file.write(row.tobytes()) != row.nbytes:
                    raise OSError(f"There is no room in {tempfile.gettempdir()}.")

    def take(self, positions: np.ndarray) -> np.ndarray:
        """As `rows[positions]`."""
        distinct, places = np.unique(positions, return_inverse=True)
        size, parts = math.prod(self._shape) * self._dtype.itemsize, []
        with self._lock:
            for position in distinct.tolist():
                self._file.seek(position * size)
                parts.append(self._file.read(size))
        rows: np.ndarray = np.frombuffer(b"".join(parts), self._dtype).reshape(-1, *self._shape)[
            places
        ]
        return rows
