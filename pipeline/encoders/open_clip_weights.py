"""Which weights an open_clip name stands for. The store remembers, since asking takes seconds."""

from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

from .checkpoints import open_clip_parts, remembered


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

    def ask() -> tuple[object, list[str]]:
        from .open_clip_model import find_weights

        weights = find_weights(model, pretrained)
        return asdict(weights), [weights.file] if weights.file else []

    place = Path(pretrained).expanduser()
    question = [model, place.resolve() if place.exists() else place, version("open_clip_torch")]
    return Weights(**remembered(question, ask))
