"""JSON caption files, with errors that name the record."""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import StringConstraints, TypeAdapter, ValidationError

from ..errors import InputError, bullet_list

Content = TypeVar("Content")
Text = Annotated[str, StringConstraints(strip_whitespace=True)]
Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_CAUSES = {"missing": "is missing", "string_too_short": "is empty"}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def validated(content: Any, kind: type[Content], path: Path, layout: str) -> Content:
    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        problems = []
        for problem in error.errors(include_input=False, include_url=False):
            steps = (
                f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"]
            )
            place = "".join(steps).removeprefix(".") or "the top level"
            problems.append(f"{place}: {_CAUSES.get(problem['type'], problem['msg'])}")
        raise InputError(f"{path} is not in {layout}:{bullet_list(problems)}") from error
