"""Which weights an open_clip name stands for. The store remembers, since asking takes seconds."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from ..core.errors import InputError
from ..core.files import read_record, text_digest, write_record
from ..core.store_folder import store_root
from .checkpoints import DIGESTS, open_clip_parts


@dataclass(frozen=True)
class Weights:
    """In open_clip's terms."""

    model: str
    digest: str
    pretrained: str | None = None
    quick_gelu: bool = False
    commit: str | None = None
    file: str | None = None  # of an architecture's weights


def open_clip_weights(name: str) -> Weights:
    model, pretrained = open_clip_parts(name)
    place = Path(pretrained).expanduser()
    key = ascii((model, place.resolve() if place.exists() else place, version("open_clip_torch")))
    record = store_root() / DIGESTS / f"{text_digest(key)[:32]}.json"
    with suppress(OSError, InputError, KeyError):
        known = read_record(record)
        if known["state"] == _state(known["weights"]["file"]):
            return Weights(**known["weights"])

    from .open_clip_model import find_weights

    weights = find_weights(model, pretrained)
    if weights.file:
        with suppress(OSError):  # as in a store that may only be read
            write_record(record, {"weights": asdict(weights), "state": _state(weights.file)})
    return weights


def _state(file: str) -> list[int]:
    stat = Path(file).stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
