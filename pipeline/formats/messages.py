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

TAG = "<image>"
# LLaMA-Factory needs the tag in the question, while TRL adds one itself and must not find a second.
TAGGED = "tagged_messages"


def dataset_info(path: Path) -> str:
    """The entry of LLaMA-Factory's dataset_info.json."""
    tags = {"role_tag": "role", "content_tag": "content"}
    tags |= {"user_tag": "user", "assistant_tag": "assistant"}
    entry = {"file_name": str(path.absolute()), "formatting": "sharegpt"}
    return json.dumps(entry | {"columns": {"messages": TAGGED, "images": "images"}, "tags": tags})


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

    questions = {"messages": prompt, TAGGED: prompt if TAG in prompt else TAG + prompt}
    with atomic_file(path) as file:
        for image, caption in pairs:
            answer = {"role": "assistant", "content": caption}
            chats = {key: [{"role": "user", "content": q}, answer] for key, q in questions.items()}
            line = json.dumps(chats | {"images": [file_of(image)]}, ensure_ascii=False)
            file.write(f"{line}\n".encode(errors="backslashreplace"))
