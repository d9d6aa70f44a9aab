"""The base of every parameter section: exact types, and no unknown keys."""

from collections.abc import Callable, Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Settings(BaseModel):
    model_config = ConfigDict(
        strict=True, frozen=True, allow_inf_nan=False, serialize_by_alias=True
    )

    @classmethod
    def names_by_key(cls) -> dict[str, str]:
        """A key such as `lambda` or `simi-clip` cannot be an attribute's name."""
        return {field.alias or name: name for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, dict):
            for key in values:
                one_of("key", cls.names_by_key())(key)
        return values


def one_of(noun: str, valid: Collection[str]) -> Callable[[str], str]:
    """A validator whose error names the valid choices."""

    def validate(value: str) -> str:
        if value not in valid:
            raise ValueError(f"unknown {noun} {value!r}. Valid {noun}s: {', '.join(valid)}")
        return value

    return validate
