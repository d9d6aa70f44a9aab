"""A folder of the store: named arrays, with one row for each key (a SHA-256 in hex).

It has no index. A shard names its own keys and appears by a rename, so a stopped run loses one
shard at most and processes need no lock. A damaged shard is deleted, and so counts as missing.
"""

import hashlib
import zlib
from array import ArrayType
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableSequence, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..core.files import FORMAT_VERSION, VERSION_KEY, write_bytes
from ..core.progress import tell
from ..core.store_folder import mark_used

KEYS = "keys"
MOST_IN_A_BLOCK = 4096  # one stored row may be asked for any number of times

Block = tuple[list[int], np.ndarray]  # positions among the keys that were asked for, and their rows


class Shards:
    def __init__(self, folder: Path, also_in: Path | None = None) -> None:
        self.folder = folder
        self._read_from = [folder, *filter(None, [also_in])]
        self._places: dict[bytes, tuple[Path, int]] = {}  # hex would be twice as large
        self._seen: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> list[str]:
        """The distinct keys that no shard holds yet, in their first order."""
        unknown = [key for key in keys if bytes.fromhex(key) not in self._places]
        for folder in self._read_from if unknown else []:  # listing a large store takes long
            for shard in sorted(set(folder.glob("*.safetensors")) - self._seen):
                self._index(shard)
        return [*dict.fromkeys(key for key in unknown if bytes.fromhex(key) not in self._places)]

    def add(self, keys: Sequence[str], arrays: Mapping[str, np.ndarray]) -> None:
        packed = bytes.fromhex("".join(keys))
        tensors = {KEYS: np.frombuffer(packed, np.uint8).reshape(len(keys), -1)}
        tensors |= {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        metadata = {f"crc32 {name}": _checksum(array) for name, array in tensors.items()}
        shard = self.folder / f"{_name(packed)}.safetensors"
        write_bytes(shard, save(tensors, metadata | {VERSION_KEY: str(FORMAT_VERSION)}))
        self._index(shard)

    def blocks(self, keys: Sequence[str], name: str) -> Iterator[Block]:
        """One shard at a time. Keys that are missing, or whose shard is damaged, get no row."""
        wanted = defaultdict[Path, MutableSequence[int]](lambda: ArrayType("q"))  # position, row, …
        for position, key in enumerate(keys):
            if place := self._places.get(bytes.fromhex(key)):
                wanted[place[0]].extend((position, place[1]))
        lost = set()
        for shard, places in wanted.items():
            mark_used(shard)
            if (array := self._read(shard, name)) is None:
                lost.add(shard)
                continue
            for start in range(0, len(places), 2 * MOST_IN_A_BLOCK):
                part = places[start : start + 2 * MOST_IN_A_BLOCK]
                yield list(part[::2]), array[list(part[1::2])]
        if lost:  # in one pass, since an eviction may have taken thousands
            self._places = {k: place for k, place in self._places.items() if place[0] not in lost}
            self._seen -= lost

    def _index(self, shard: Path) -> None:
        self._seen.add(shard)
        if (keys := self._read(shard, KEYS)) is not None:
            for row, key in enumerate(keys):
                self._places.setdefault(key.tobytes(), (shard, row))

    def _read(self, shard: Path, name: str) -> np.ndarray | None:
        try:
            with safe_open(shard, "numpy") as opened:
                array: np.ndarray = opened.get_tensor(name)
                checksum = (opened.metadata() or {}).get(f"crc32 {name}")
            if _checksum(array) == checksum if checksum else _looks_whole(shard, name, array):
                return array
        except FileNotFoundError:  # the user, or another run, has deleted it
            return None
        except (SafetensorError, TypeError, ValueError):  # a damaged header can name any type
            pass
        tell(f"Warning: the shard {shard} is damaged, so what it held is computed again.")
        with suppress(OSError):
            shard.unlink()
        return None


def _name(packed_keys: bytes) -> str:
    return hashlib.sha256(packed_keys).hexdigest()[:32]


def _checksum(array: np.ndarray) -> str:
    return f"{array.dtype} {array.shape} {zlib.crc32(array.data):08x}"


def _looks_whole(shard: Path, name: str, array: np.ndarray) -> bool:
    """For the shards of simicl 0.1, which have no checksums."""
    if name == KEYS:
        return shard.stem == _name(array.tobytes())
    has_empty_vector = array.ndim > 1 and not array.reshape(len(array), -1).any(1).all()
    return bool(np.isfinite(array).all()) and not has_empty_vector
