"""The `report` parameters."""

from typing import Annotated

from pydantic import AfterValidator

from ..methods import METHODS
from ..settings import Settings, one_of

MethodName = Annotated[str, AfterValidator(one_of("method", METHODS))]


class ReportSettings(Settings):
    method: MethodName
