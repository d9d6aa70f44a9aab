"""The `curriculum` parameters."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ..settings import Settings, one_of
from .pacing import PACING_RULES


class CurriculumSettings(Settings):
    L: int = Field(ge=1)
    pacing: Annotated[str, AfterValidator(one_of("pacing rule", PACING_RULES))] = "baby-step"
    steps: int = Field(default=3000, ge=1)
    levels: int = Field(default=3, ge=2)
