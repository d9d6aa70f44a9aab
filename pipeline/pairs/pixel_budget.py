"""Bounds on decoded pixels: in memory over all threads, and on disk for a photo's second use."""

import shutil
import tempfile
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from PIL import Image

PIXELS_AT_ONCE = 100_000_000  # over all threads. A larger photo is decoded alone
MOST_KEPT_BYTES = 8 * 2**30  # about 15,000 phone photos
SHARE_OF_FREE_DISK = 1 / 4

_pixels_changed = threading.Condition()
_pixels_held = 0


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Waits until other threads have let go of enough decoded pixels."""
    global _pixels_held
    with _pixels_changed:
        _pixels_changed.wait_for(
            lambda: not _pixels_held or _pixels_held + pixels <= PIXELS_AT_ONCE
        )
        _pixels_held += pixels
    try:
        yield
    finally:
        with _pixels_changed:
            _pixels_held -= pixels
            _pixels_changed.notify_all()


class KeptPictures:
    """RGB pictures in a temporary file, as far as there is room. It ends with the process."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[Hashable, tuple[int, tuple[int, int]]] = {}  # the start and the size
        self._end, self._lock = 0, threading.Lock()

    def add(self, key: Hashable, picture: Image.Image) -> None:
        pixels = picture.tobytes()
        with self._lock, suppress(OSError):
            room = SHARE_OF_FREE_DISK * shutil.disk_usage(tempfile.gettempdir()).free
            if key in self._places or self._end + len(pixels) > min(room, MOST_KEPT_BYTES):
                return
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self._file.seek(self._end)
            if self._file.write(pixels) == len(pixels):
                self._places[key] = self._end, picture.size
                self._end += len(pixels)

    def get(self, key: Hashable) -> Image.Image | None:
        with self._lock:
            if not (self._file and key in self._places):
                return None
            start, size = self._places[key]
            self._file.seek(start)
            pixels = self._file.read(3 * size[0] * size[1])
        return Image.frombytes("RGB", size, pixels)
