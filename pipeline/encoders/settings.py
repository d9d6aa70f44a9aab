"""The `features` parameters."""

from pydantic import Field

from ..settings import Settings


class FeatureSettings(Settings):
    encoder: str = Field(min_length=1)
    grid: int = Field(ge=1)
