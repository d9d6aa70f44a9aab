"""The base of every parameter section: exact types, and no unknown keys."""

from collections.abc import Callable, Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                one_of("key", cls.model_fields)(key)
        return values


def one_of(noun: str, valid: Collection[str]) -> Callable[[str], str]:
    """A validator whose error names the valid choices."""

    def validate(value: str) -> str:
        if value not in valid:
            raise ValueError(f"unknown {noun} {value!r}. Valid {noun}s: {', '.join(valid)}")
        return value

    return validate
