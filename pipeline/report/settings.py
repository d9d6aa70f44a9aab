"""The `report` parameters."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ..methods import METHODS
from ..settings import Settings, one_of

MethodName = Annotated[str, AfterValidator(one_of("method", METHODS))]


class ReportSettings(Settings):
    method: MethodName
    unknown_share: float = Field(default=0.5, ge=0, lt=1)
