"""The embedding store: arrays by content hash, kept outside DVC's outputs.

A store is a folder of safetensors shards and has no index. A shard names its own keys and
appears by a rename, so a stopped run loses one shard at most and processes need no lock.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import platformdirs
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ..files import FORMAT_VERSION, VERSION_KEY, atomic_path
from ..progress import tell

KEYS = "keys"


def store_root() -> Path:
    cache = os.environ.get("SIMICL_CACHE") or platformdirs.user_cache_dir("simicl")
    return Path(cache).expanduser() / f"embeddings-v{FORMAT_VERSION}"


class EmbeddingStore:
    """Named arrays, with one row for each key (a SHA-256 in hex)."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[str, tuple[Path, int]] = {}
        self._seen_shards: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> list[str]:
        """The distinct keys that no shard holds yet, in their first order."""
        self._index_new_shards()
        return [key for key in dict.fromkeys(keys) if key not in self._places]

    def add(self, keys: Sequence[str], arrays: Mapping[str, np.ndarray]) -> None:
        packed = bytes.fromhex("".join(keys))
        tensors = {KEYS: np.frombuffer(packed, np.uint8).reshape(len(keys), -1)}
        tensors |= {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        shard = self.folder / f"{hashlib.sha256(packed).hexdigest()[:32]}.safetensors"
        with atomic_path(shard) as temporary:
            temporary.write_bytes(save(tensors, {VERSION_KEY: str(FORMAT_VERSION)}))
        self._index(shard)

    def blocks(self, keys: Sequence[str], name: str) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yield positions in `keys` with their rows, holding one shard in memory at a time."""
        self._index_new_shards()
        wanted: dict[Path, dict[int, int]] = {}
        for position, key in enumerate(keys):
            shard, row = self._places[key]
            wanted.setdefault(shard, {})[position] = row
        for shard, rows in wanted.items():
            with safe_open(shard, "numpy") as opened:
                yield list(rows), opened.get_tensor(name)[list(rows.values())]

    def rows(self, keys: Sequence[str], name: str) -> np.ndarray:
        positions, arrays = zip(*self.blocks(keys, name), strict=True)
        ordered: np.ndarray = np.concatenate(arrays)[np.argsort(np.concatenate(positions))]
        return ordered

    def _index_new_shards(self) -> None:
        for shard in sorted(set(self.folder.glob("*.safetensors")) - self._seen_shards):
            self._index(shard)

    def _index(self, shard: Path) -> None:
        self._seen_shards.add(shard)
        try:
            with safe_open(shard, "numpy") as opened:
                keys = opened.get_tensor(KEYS)
        except SafetensorError as error:
            tell(f"Warning: ignoring the damaged shard {shard}: {error}")
            return
        for row, key in enumerate(keys):
            self._places.setdefault(key.tobytes().hex(), (shard, row))
