"""Plain pairs as the chat records that trainers read: `messages` with `images`."""

import hashlib
import io
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PIL import Image

from ..core.files import atomic_file, write_bytes
from ..pairs.photos import located


def write_messages(
    path: Path, pairs: Iterable[tuple[str, str]], photo_folder: Path, prompt: str, unpacked: Path
) -> None:
    """JSON Lines, from each pair's photo and caption. Photos inside shards go into `unpacked`."""
    folder = photo_folder.absolute()

    @cache
    def file_of(image: str) -> str:
        if isinstance(photo := located(folder / image), Path):
            return str(photo)
        kind = (Image.open(io.BytesIO(photo)).format or "").lower()
        file = unpacked.absolute() / f"{hashlib.sha256(photo).hexdigest()[:32]}.{kind}"
        if not file.exists():
            write_bytes(file, photo)
        return str(file)

    with atomic_file(path) as file:
        for image, caption in pairs:
            turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": caption}]
            line = json.dumps({"messages": turns, "images": [file_of(image)]}, ensure_ascii=False)
            file.write(f"{line}\n".encode(errors="backslashreplace"))
