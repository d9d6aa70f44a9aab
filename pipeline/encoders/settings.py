"""The `features` parameters, and how an encoder is named."""

from pydantic import Field

from ..settings import Settings

BOTTOM_UP = "bottom-up"  # no encoder: the data set's own region features
OPEN_CLIP = "open_clip:"  # then MODEL:WEIGHTS, or a folder or repository that holds both
VGG = "vgg19"  # perhaps followed by :FILE


class FeatureSettings(Settings):
    encoder: str = Field(min_length=1)
    grid: int = Field(ge=1)


def open_clip_name(model: str, pretrained: str | None) -> str:
    return f"{OPEN_CLIP}{model}:{pretrained}" if pretrained else f"{OPEN_CLIP}{model}"


def open_clip_parts(name: str) -> tuple[str, str]:
    """The model and its weights. A folder or repository needs no weights, and ignores any."""
    plain = name.removeprefix(OPEN_CLIP).removeprefix("hf-hub:").removeprefix("local-dir:")
    model, _, weights = plain.partition(":")
    return model, weights


def is_vgg(name: str) -> bool:
    return name.partition(":")[0] == VGG


def possible_paths(name: str) -> list[str]:
    """The parts of a model's name that may be a local file or folder."""
    if name.startswith(OPEN_CLIP):
        return [part for part in open_clip_parts(name) if part]
    return [name.removeprefix(f"{VGG}:")]
