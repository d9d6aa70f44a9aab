"""Add the parameters that a params.yaml of an earlier release lacks."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..core.params import PARAMS_FILE, read_yaml, section
from ..pairs.part import Part
from .release import TOP
from .schema import Params

COMMENT_COLUMN = 33

Keys = tuple[str, ...]


def with_new_parameters(file: Path) -> tuple[str, list[str]]:
    """The file's text with a line for each parameter that it lacks, and their names.

    Each gets the value that its absence stands for. The user's own lines stay exactly as they are.
    """
    values = section(read_yaml(file), Params).model_dump()
    text = file.read_bytes().decode()
    lines, ending = text.splitlines(keepends=True), "\r\n" if "\r\n" in text else "\n"
    if not lines[-1].endswith("\n"):
        lines[-1] += ending
    template = (TOP / PARAMS_FILE).read_text(encoding="utf-8")
    comments = dict(_comments(YAML().load(template), template.splitlines(), ()))
    gaps = list(_gaps(YAML().load(text), values, (), lines))
    # From the end, so that the places hold. Of two at one place, the deeper must come out first.
    gaps.sort(key=lambda gap: (gap[0], -gap[1]))
    for at, indent, keys, value in reversed(gaps):
        lines[at:at] = [line + ending for line in _lines(keys, value, indent, comments)]
    if section(YAML(typ="safe").load("".join(lines)), Params).model_dump() != values:
        return text, []  # such as with anchors. The absent keys mean the same
    return "".join(lines), [".".join(keys) for _, _, keys, _ in gaps]


def _gaps(
    written: Any, values: Mapping[str, Any], keys: Keys, lines: list[str]
) -> Iterator[tuple[int, int, Keys, Any]]:
    """For each missing parameter: the line that it goes before, its indent, its keys, its value."""
    if written.fa.flow_style() or not written.lc.data:
        return
    end, indent = max(place[:2] for place in written.lc.data.values())
    for number in range(end + 1, len(lines)):
        text = lines[number].lstrip()
        if len(lines[number]) - len(text) >= indent and text:
            end = number
        elif text and not text.startswith("#"):
            break
    for key, value in values.items():
        if key not in written and (
            value is not None or keys[:1] != ("datasets",) or key in Part.model_fields
        ):
            yield end + 1, indent, (*keys, key), value
        elif isinstance(value, dict) and key != "define":  # whose silence has a meaning
            yield from _gaps(written[key], value, (*keys, key), lines)


def _comments(written: Any, lines: list[str], keys: Keys) -> Iterator[tuple[Keys, str]]:
    for key, value in written.items():
        yield (*keys, key), lines[written.lc.key(key)[0]].partition(" # ")[2]
        if isinstance(value, dict):
            yield from _comments(value, lines, (*keys, key))


def _lines(keys: Keys, value: Any, indent: int, comments: Mapping[Keys, str]) -> Iterator[str]:
    is_section = isinstance(value, dict) and bool(value)
    line = f"{' ' * indent}{keys[-1]}:" + ("" if is_section else f" {json.dumps(value)}")
    yield f"{line:{COMMENT_COLUMN - 1}} # {comments[keys]}" if comments.get(keys) else line
    for key, inner in value.items() if is_section else ():
        yield from _lines((*keys, key), inner, indent + 2, comments)
