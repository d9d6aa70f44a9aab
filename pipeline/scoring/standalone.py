"""Settings for scoring outside a workspace, with the scorers that need no trained model."""

from ..encoders.settings import open_clip_parts
from ..errors import InputError
from .scorers import SCORERS
from .settings import RandomSettings, ScoreSettings, SimiSettings

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
METHODS = [name for name in SCORERS if name not in ("constant", "random")]


def standalone_settings(method: str, model: str | None) -> ScoreSettings:
    """The defaults, with `model` in place of the method's own."""
    if method not in METHODS:
        raise InputError(
            f"{method!r} is none of the methods that need no study: {', '.join(METHODS)}."
        )
    sections: dict[str, object] = {
        "simi": SimiSettings(encoder=DEFAULT_ENCODER),
        "random": RandomSettings(seed=0),
    }
    if model and method == "addup":
        raise InputError("addup has two models, which only a study's parameters can change.")
    if model and method == "simi-clip":
        sections[method] = dict(zip(("model", "pretrained"), open_clip_parts(model), strict=True))
    elif model:
        sections[method] = {"encoder" if method == "simi" else "model": model}
    return ScoreSettings.model_validate(sections)
