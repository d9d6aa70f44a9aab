"""What the user decided on the review page, and the revisions that follow from the findings."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..core.errors import InputError, bullet_list
from ..core.progress import tell
from ..formats.delimited import read_rows
from ..formats.records import LONGEST_CAPTION, Hints, OtherCells, Revisions
from . import reasons
from .forms import wording

_DROPPED_ANYWAY = [why.code for why in (reasons.MISSING, reasons.BROKEN, reasons.REPEATED)]


class Decision(NamedTuple):
    action: str
    caption: str = ""  # where the user edited it
    moved_to: str = ""  # the photo that the page showed for a move


class Decisions(NamedTuple):
    by_row: dict[int, Decision]
    notes: list[str]


class _Line(NamedTuple):
    """Of a file of decisions. It tells the pair as that was when the user decided."""

    origin: str
    row: int | None
    image: str
    check: str
    occurrence: str
    decision: Decision


def pair_check(image: str, caption: str) -> str:
    """Ties a decision to its pair. The letter keeps a spreadsheet from taking it for a number."""
    return "p" + hashlib.sha256(f"{image}\n{caption}".encode()).hexdigest()[:8]


def occurrence(number: int, of: int) -> str:
    """Tells apart the rows that hold one pair. `number` counts from 0."""
    return f"{number + 1} of {of}"


def twins_of(findings: pd.DataFrame) -> pd.Series:
    """A number that rows with the same caption share, or NA. A row that goes whatever its caption
    says has no twin, so that keeping a caption does not bring back a missing photo."""
    words = findings["caption"].map(wording)
    words = words.where((words != "") & ~findings["code"].isin(_DROPPED_ANYWAY))
    numbers = pd.Series(words.factorize()[0], findings.index, "Int64")
    return numbers.where(words.notna() & words.duplicated(keep=False))


def with_twins_doubted(findings: pd.DataFrame, decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """The other rows of a caption that the user dropped go to review."""
    dropped = [row for row, own in decisions.items() if own.action == reasons.DROP]
    if not dropped:
        return findings
    twins, found = twins_of(findings), findings.copy()
    is_twin = twins.isin(twins[found["row"].isin(dropped)].dropna())
    is_twin &= (found["action"] == reasons.KEEP) & ~found["row"].isin(list(decisions))
    found.loc[is_twin, ["action", "code", "reason"]] = list(reasons.TWIN)
    return found


def read_decisions(
    path: Path, findings: pd.DataFrame, other_cells: OtherCells = lambda rows: {}
) -> Decisions:
    """Each goes to its pair, wherever that is now. `findings` needs `image` and `caption` alone."""
    images, captions = findings["image"].tolist(), findings["caption"].tolist()
    lines = _read_lines(path)
    rows_of = {name: list[int]() for line in lines for name in (line.image, line.decision.moved_to)}
    rows_with: dict[tuple[str, str], list[int]] = {}
    for row, image in enumerate(images):
        if image in rows_of:
            rows_of[image].append(row)
            rows_with.setdefault((image, pair_check(image, captions[row])), []).append(row)
    # Row numbers count only while nothing shows that the rows have moved.
    is_unmoved = all(line.row in rows_of[line.image] for line in lines)

    groups: dict[tuple[int, ...], list[_Line]] = {}  # by the rows that a line may mean
    placed, stale = list[tuple[int, _Line]](), dict[_Line, str]()
    for line in lines:
        rows = rows_of[line.image]
        same = rows_with.get((line.image, line.check), []) if line.check else rows
        if not same:
            stale[line] = "has another caption now" if rows else "is not in the file"
        elif (target := line.decision.moved_to) and not rows_of[target]:
            stale[line] = f"was to give its caption to {target}, which is not in the file"
        elif is_unmoved and _is_in_place(line, same):
            placed.append((line.row or 0, line))
        elif len({captions[row] for row in same}) > 1:
            stale[line] = "has several captions, and the decision does not tell which it means"
        else:
            groups.setdefault(tuple(same), []).append(line)

    repeated = [row for rows in groups if rows[1:] for row in rows]
    cells = other_cells(repeated) if repeated else {}
    for own_rows, own in groups.items():
        placed += (shared := _share_out(own, own_rows, cells))
        if not shared:
            stale |= dict.fromkeys(
                own, "had or has this caption in several rows, which have changed"
            )
    decisions: dict[int, Decision] = {}
    for row, line in placed:
        edit = line.decision.caption
        decision = line.decision._replace(caption="" if edit == captions[row] else edit)
        if decisions.setdefault(row, decision) != decision:
            raise InputError(f"{line.origin}: row {row} was decided otherwise above.")

    named = [f"{line.origin}: {line.image} {stale[line]}" for line in lines if line in stale]
    if lines and not decisions:
        raise InputError(
            f"No decision in {path} fits a pair, so they were made for another file, or its "
            f"pairs have changed:{bullet_list(named)}"
        )
    note = f"{len(named)} of {len(lines)} decision(s) are stale, and were not applied:"
    return Decisions(decisions, [note + bullet_list(named, len(named))] if named else [])


def _is_in_place(line: _Line, rows: list[int]) -> bool:
    if line.row is None or line.row not in rows:
        return False
    return line.occurrence in ("", occurrence(rows.index(line.row), len(rows)))


def _share_out(
    lines: list[_Line], rows: Sequence[int], cells: Mapping[int, Mapping[str, str]]
) -> list[tuple[int, _Line]]:
    """Among rows that hold one pair. It gives none if a decision could land on the wrong row."""
    lines = sorted({line[1:]: line for line in lines}.values(), key=lambda line: line.row or 0)
    counts = {int(line.occurrence.split()[-1]) for line in lines if line.occurrence}
    earlier = len({line.row for line in lines})  # how many rows were decided on
    is_unanimous = len({line.decision for line in lines}) == 1
    if is_unanimous and earlier >= max(len(rows), *counts, 0):
        return [(row, lines[0]) for row in rows]
    if earlier > len(rows) or counts - {len(rows)}:
        return []
    if len(rows) == 1:
        return [(rows[0], line) for line in lines]
    if any(cells.get(row) != cells.get(rows[0]) for row in rows):
        return []
    if all(line.occurrence for line in lines):
        return [(rows[int(line.occurrence.split()[0]) - 1], line) for line in lines]
    return list(zip(reversed(rows), reversed(lines), strict=False))  # repeats are the later ones


def _read_lines(path: Path) -> list[_Line]:
    if not path.is_file():
        raise InputError(f"There is no file {path} with decisions.")
    lines, problems = [], []
    for origin, cells in read_rows(path, Hints("image", "action"), ["image", "action"]):
        row, action = cells.get("row", "").removesuffix(".0"), cells["action"].lower()
        edit, place = cells.get("caption", ""), cells.get("occurrence", "")
        if action == reasons.REWRITE:  # as in findings that the user has edited
            action, edit = "edit", cells.get("new_caption", "")
        numbers = re.fullmatch(r"([1-9]\d{0,9}) of (\d{1,10})", place)
        if not re.fullmatch(r"[0-9]{0,18}", row):
            problems.append(f"{origin}: the row {row!r} is not a number from 0 up")
        elif place and not (numbers and int(numbers[1]) <= int(numbers[2])):
            problems.append(f"{origin}: the occurrence {place!r} is not such as '2 of 3'")
        elif action not in (*reasons.ACTIONS, "edit") or (action == "edit" and not edit):
            problems.append(f"{origin}: the action {action!r} is not keep, drop, move or review")
        elif len(edit) > LONGEST_CAPTION:
            problems.append(f"{origin}: the caption is longer than {LONGEST_CAPTION:,} characters")
        else:
            target = cells.get("moved_to", "") if action == reasons.MOVE else ""
            decision = Decision(reasons.KEEP if action == "edit" else action, edit, target)
            pair = int(row) if row else None, cells["image"], cells.get("check", ""), place
            lines.append(_Line(origin, *pair, decision))
    if problems:
        raise InputError(f"{len(problems)} decision(s) cannot be read:{bullet_list(problems)}")
    return lines


def edits_of(decisions: Mapping[int, Decision]) -> dict[int, str]:
    """The edited captions that will be written."""
    written = ((row, own) for row, own in decisions.items() if own.action != reasons.DROP)
    return {row: own.caption for row, own in written if own.caption}


def decided(findings: pd.DataFrame, decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """The findings with the user's actions in place of ours."""
    action = findings["row"].map({row: own.action for row, own in decisions.items()}).astype("str")
    targets = {row: own.moved_to for row, own in decisions.items() if own.moved_to}
    moved_to = findings["row"].map(targets).astype("str").fillna(findings["moved_to"])
    if (is_stale := (action == reasons.MOVE) & moved_to.isna()).any():
        named = [f"row {own.row}: {own.image}" for own in findings[is_stale].itertuples()]
        tell(
            f"Warning: {len(named)} move(s) are stale, since no nearby photo fits the caption now. "
            f"These pairs stay as they are:{bullet_list(named, len(named))}"
        )
    action = action.mask(is_stale, reasons.REVIEW)
    is_decided = action.notna() & ((action != reasons.REVIEW) | (findings["code"] == ""))
    action = action.fillna(findings["action"]).astype("str")
    return findings.assign(
        action=action,
        code=findings["code"].mask(is_decided, reasons.DECIDED.code),
        reason=findings["reason"].mask(is_decided, reasons.DECIDED.text),
        moved_to=moved_to.where(action == reasons.MOVE),
    )


def revisions_of(findings: pd.DataFrame, edits: Mapping[int, str]) -> Revisions:
    """A moved caption goes to its photo's row, whose other cells are about that photo."""
    captions = findings["caption"].tolist()
    if "new_caption" in findings:
        edits = {**dict(findings[["row", "new_caption"]].dropna().to_numpy()), **edits}
    texts = [edits.get(row) or caption for row, caption in enumerate(captions)]
    leaving = findings["action"].isin([reasons.DROP, reasons.MOVE]).tolist()
    revised = {row: [] if gone else [texts[row]] for row, gone in enumerate(leaving)}
    moves = findings[findings["action"] == reasons.MOVE]
    targets = findings[findings["image"].isin(moves["moved_to"])]
    rows_of = targets.groupby("image")["row"].agg(list).to_dict()
    for row, photo in zip(moves["row"].tolist(), moves["moved_to"], strict=True):
        near = [at for at in rows_of[photo] if abs(at - row) <= 2] or rows_of[photo]
        if all(texts[row] not in revised[at] for at in near):
            revised[min(near, key=lambda at: len(revised[at]))].append(texts[row])
    return {row: own for row, own in revised.items() if own != [captions[row]]}
