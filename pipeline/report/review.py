"""The review page: one offline file with every doubted pair, on which the user decides."""

import base64
import hashlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jinja2
import pandas as pd

from ..core.files import text_digest, write_text
from ..core.progress import progress_bar
from ..curation import reasons
from ..curation.decisions import Decision, occurrence, pair_check, twins_of
from ..formats.records import LONGEST_CAPTION, OtherCells
from ..pairs.photos import UNREADABLE, as_jpeg, shrunk

MOST_PAIRS = 10_000
FEW_PHOTOS, LARGE_SIDE, SMALL_SIDE = 600, 420, 220  # many photos get smaller pictures
MARKED_WORDS = {"sentence": 5, "detail": 2, "rival": 1}  # by the reason's code
WITHOUT_A_PHOTO = ["missing", "broken", "ambiguous", "unreadable"]
LONGEST_CELL = 1000
SCRIPTS = ["review_decisions.js", "review_cards.js", "review.js"]
COLUMNS = ["row", "image", "caption", "doubt", "action", "code", "reason", "words", "check"]
COLUMNS += ["occurrence", "duplicate_of", "moved_to", "suggestion", "repeats", "twins"]
SAME_CAPTION = {"code": "same-caption", "reason": "a doubted pair has the same caption"}


def write_review(
    path: Path,
    title: str,
    findings: pd.DataFrame,
    decisions: Mapping[int, Decision],
    photo_folder: Path,
    other_cells: OtherCells = lambda rows: {},
    suggest: Callable[[list[str]], Mapping[str, str]] | None = None,
    top: int | None = None,
) -> list[str]:
    """Returns a note if it leaves pairs out. The page starts from `decisions`.

    `suggest` writes a caption for each of some photos. The `top` most doubted pairs are shown
    whatever their action.
    """
    findings = _with_identities(findings, decisions)
    shown, notes = _choose(findings, decisions, top)
    is_twin = shown["code"] == SAME_CAPTION["code"]
    rows = findings.set_index("row")[["image", "caption"]]
    repeated = rows.loc[shown["repeats"].dropna().unique()]
    own = shown["image"][~shown["code"].isin(WITHOUT_A_PHOTO)]
    others = [shown["duplicate_of"], shown["moved_to"], repeated["image"]]
    names = sorted(pd.concat([own, *others]).dropna().unique())
    pictures = {
        name: own for name, own in zip(names, _pictures(photo_folder, names), strict=True) if own
    }

    # A caption of the whole photo is no answer to a question about it.
    described = shown["image"].where(
        shown["image"].isin(list(pictures)) & (shown["code"] != "answer") & ~is_twin
    )
    written = suggest(sorted(described.dropna().unique())) if suggest and described.count() else {}
    offered = described.map(written.get)
    if "new_caption" in shown:
        offered = shown["new_caption"].astype(object).fillna(offered)
    counts = shown["code"].map(MARKED_WORDS).fillna(shown["suggestion"].notna().astype(int))
    left = findings[~findings["row"].isin(shown["row"])]
    unshown = left[left["action"] != reasons.DROP]
    homes = unshown["moved_to"].fillna(unshown["image"])
    shown = shown[COLUMNS].assign(
        written=offered,
        words=[own[: int(count)] for own, count in zip(shown["words"], counts, strict=True)],
        other_caption=shown["duplicate_of"].map(rows.groupby("image")["caption"].first()),
    )
    cells = other_cells(sorted({*shown["row"].tolist(), *repeated.index.tolist()}))
    given = {row: own._asdict() for row, own in sorted(decisions.items())}
    data = {
        "id": text_digest(" ".join(findings["check"]))[:32],
        "pairs": shown.astype(object).where(shown.notna(), None).to_dict("records"),
        "repeated": repeated.to_dict("index"),
        "cells": {
            row: [(name, _cut(cell)) for name, cell in own.items() if cell]
            for row, own in cells.items()
        },
        # For each photo that a caption moves to, how many it has that the page does not show.
        "unshown": list(homes[homes.isin(shown["moved_to"])].value_counts().to_dict().items()),
        "unshown_twins": left["twins"][left["twins"].isin(shown["twins"])].value_counts().to_dict(),
        "pictures": list(pictures.items()),
        "given": given,
        "given_id": text_digest(repr(given))[:16],
        "longest_caption": LONGEST_CAPTION,
    }
    script = "".join(Path(__file__).with_name(own).read_text(encoding="utf-8") for own in SCRIPTS)
    source = Path(__file__).with_name("review.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        title=title,
        total=len(findings),
        in_doubt=(~is_twin).sum(),
        twins=is_twin.sum(),
        has_twins=shown["twins"].dropna().duplicated().any(),
        notes=notes,
        data=data,
        has_corrections=shown["suggestion"].notna().any(),
        has_written=offered.notna().any(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)
    return notes


def _with_identities(findings: pd.DataFrame, decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """With what a decision needs to find its pair again, and with the moves that were decided."""
    same = findings.groupby(["image", "caption"], sort=False)["row"]
    targets = {row: own.moved_to for row, own in decisions.items() if own.moved_to}
    return findings.assign(
        check=list(map(pair_check, findings["image"], findings["caption"])),
        occurrence=list(map(occurrence, same.cumcount(), same.transform("size"))),
        moved_to=findings["row"].map(targets).astype("str").fillna(findings["moved_to"]),
        twins=twins_of(findings),
    )


def _choose(
    findings: pd.DataFrame, decisions: Mapping[int, Decision], top: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """The doubted pairs, the worst first, then their twins, and a note on any that do not fit."""
    ranked = findings.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)
    is_decided = ranked["row"].isin(list(decisions))
    is_top = (ranked.index < (top or 0)) & ranked["doubt"].notna()
    is_doubted = (ranked["action"] != reasons.KEEP) | is_decided | is_top
    is_twin = ~is_doubted & ranked["twins"].isin(ranked["twins"][is_doubted].dropna())
    twins = ranked[is_twin].sort_values("twins", kind="stable").assign(**SAME_CAPTION)
    wanted = pd.concat([ranked[is_doubted], twins])
    left_out = wanted.index[~is_decided[wanted.index]][MOST_PAIRS:]
    note = f"The page leaves out the {len(left_out)} least doubted of {len(wanted)} pairs."
    return wanted.drop(left_out), [note] if len(left_out) else []


def _cut(cell: str) -> str:
    return cell if len(cell) <= LONGEST_CELL else f"{cell[:LONGEST_CELL]}…"


def _pictures(folder: Path, names: list[str]) -> list[str | None]:
    side = LARGE_SIDE if len(names) <= FEW_PHOTOS else SMALL_SIDE

    def picture(name: str) -> str | None:
        try:
            return base64.b64encode(as_jpeg(shrunk(folder / name, side), 70)).decode()
        except UNREADABLE:
            return None
        finally:
            bar.update()

    with progress_bar("Pictures", len(names), "photo") as bar, ThreadPoolExecutor() as pool:
        return list(pool.map(picture, names))
