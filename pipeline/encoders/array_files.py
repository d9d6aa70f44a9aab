"""Write a .npy file through plain writes: on a full disk, a writable map dies of SIGBUS."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..files import atomic_path


def write_rows(path: Path, blocks: Iterable[tuple[Sequence[int], np.ndarray]]) -> None:
    """Each block is some rows with their positions, which together leave no gap."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:

        def write_header(like: np.ndarray, count: int) -> int:
            # NumPy pads a header so that its size does not depend on the count.
            header = np.lib.format.header_data_from_array_1_0(like)
            header |= {"shape": (count, *like.shape[1:]), "fortran_order": False}
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)
            return file.tell()

        header_size = count = 0
        for positions, rows in blocks:
            header_size = header_size or write_header(rows, 0)
            count += len(rows)
            for position, row in zip(positions, rows, strict=True):
                file.seek(header_size + position * row.nbytes)
                file.write(row.tobytes())
        write_header(rows, count)
