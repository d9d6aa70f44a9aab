"""What the user decided on the review page, and the revisions that follow from the findings."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..core.errors import InputError, bullet_list
from ..formats.delimited import read_rows
from ..formats.records import LONGEST_CAPTION, Hints, Revisions
from . import reasons


class Decisions(NamedTuple):
    by_row: dict[int, tuple[str, str]]  # the action, and any edited caption
    notes: list[str]


def pair_check(image: str, caption: str) -> str:
    """Ties a decision to its pair. The letter keeps a spreadsheet from taking it for a number."""
    return "p" + hashlib.sha256(f"{image}\n{caption}".encode()).hexdigest()[:8]


def read_decisions(path: Path, findings: pd.DataFrame) -> Decisions:
    """`findings` needs `image` and `caption` alone."""
    if not path.is_file():
        raise InputError(f"There is no file {path} with decisions.")
    decisions: dict[int, tuple[str, str]] = {}
    foreign, problems = [], []
    images, captions = findings["image"].tolist(), findings["caption"].tolist()
    for origin, cells in read_rows(path, Hints("image", "action"), ["row", "image", "action"]):
        number, action, edit = (
            cells["row"].removesuffix(".0"),
            cells["action"].lower(),
            cells.get("caption", ""),
        )
        if not (number.isascii() and number.isdigit() and len(number) < 19):
            problems.append(f"{origin}: the row {number!r} is not a number from 0 up")
        elif (row := int(number)) >= len(images):
            foreign.append(f"{origin}: there is no row {row}")
        elif cells["image"] != images[row]:
            foreign.append(f"{origin}: row {row} is of {images[row]}, not of {cells['image']}")
        elif cells.get("check", "") not in ("", pair_check(images[row], captions[row])):
            foreign.append(f"{origin}: row {row} had another caption")
        elif action not in (*reasons.ACTIONS, "edit") or (action == "edit" and not edit):
            problems.append(f"{origin}: the action {action!r} is not keep, drop, move or review")
        elif len(edit) > LONGEST_CAPTION:
            problems.append(f"{origin}: the caption is longer than {LONGEST_CAPTION:,} characters")
        else:
            decision = (
                reasons.KEEP if action == "edit" else action,
                edit * (edit != captions[row]),
            )
            if decisions.setdefault(row, decision) != decision:
                problems.append(f"{origin}: row {row} was decided otherwise above")
    if foreign:
        raise InputError(
            f"{path} holds decisions that were made for another file:{bullet_list(foreign)}"
        )
    if problems:
        raise InputError(f"{len(problems)} decision(s) cannot be read:{bullet_list(problems)}")
    return Decisions(decisions, [])


def decided(findings: pd.DataFrame, decisions: Mapping[int, tuple[str, str]]) -> pd.DataFrame:
    """The findings with the user's actions in place of ours."""
    action = findings["row"].map({row: own for row, (own, _) in decisions.items()}).astype("str")
    if nowhere := findings["row"][(action == reasons.MOVE) & findings["moved_to"].isna()].tolist():
        raise InputError(
            f"The decisions move row {nowhere[0]}, for which no other photo was found."
        )
    is_decided = action.notna() & (action != reasons.REVIEW)
    action = action.fillna(findings["action"]).astype("str")
    return findings.assign(
        action=action,
        code=findings["code"].mask(is_decided, reasons.DECIDED.code),
        reason=findings["reason"].mask(is_decided, reasons.DECIDED.text),
        moved_to=findings["moved_to"].where(action == reasons.MOVE),
    )


def revisions_of(findings: pd.DataFrame, edits: Mapping[int, str]) -> Revisions:
    """A moved caption goes to its photo's row, whose other cells are about that photo."""
    images, captions = findings["image"].tolist(), findings["caption"].tolist()
    texts = [edits.get(row) or caption for row, caption in enumerate(captions)]
    leaving = findings["action"].isin([reasons.DROP, reasons.MOVE]).tolist()
    revised = {row: [] if gone else [texts[row]] for row, gone in enumerate(leaving)}
    moves = findings[findings["action"] == reasons.MOVE]
    for row, photo in zip(moves["row"].tolist(), moves["moved_to"], strict=True):
        near = [at for at in range(max(0, row - 2), row + 3) if images[at : at + 1] == [photo]]
        if all(texts[row] not in revised[at] for at in near):
            revised[min(near, key=lambda at: len(revised[at]))].append(texts[row])
    return {row: own for row, own in revised.items() if own != [captions[row]]}
