"""The `score` parameters, a section for each scorer that has any."""

from pydantic import Field

from ..settings import Settings


class SimiSettings(Settings):
    encoder: str = Field(min_length=1)


class RandomSettings(Settings):
    seed: int = Field(ge=0)


class ScoreSettings(Settings):
    simi: SimiSettings
    random: RandomSettings
