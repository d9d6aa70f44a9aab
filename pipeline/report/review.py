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
from ..curation.decisions import pair_check
from ..formats.records import OtherCells
from ..pairs.photos import UNREADABLE, as_jpeg, shrunk

MOST_PAIRS = 10_000
FEW_PHOTOS, LARGE_SIDE, SMALL_SIDE = 600, 420, 220  # many photos get smaller pictures
MARKED_IN_A_CAPTION, MARKED_IN_A_SENTENCE = 2, 5  # words
WITHOUT_A_PHOTO = [
    r.text for r in (reasons.MISSING, reasons.BROKEN, reasons.AMBIGUOUS, reasons.UNREADABLE)
]


def write_review(
    path: Path,
    title: str,
    findings: pd.DataFrame,
    decisions: Mapping[int, tuple[str, str]],
    photo_folder: Path,
    other_cells: OtherCells = lambda rows: {},
    suggest: Callable[[list[str]], Mapping[str, str]] | None = None,
) -> list[str]:
    """Returns a note if it leaves pairs out. The page starts from `decisions`.

    `suggest` writes a caption for each of some photos.
    """
    findings = findings.assign(check=list(map(pair_check, findings["image"], findings["caption"])))
    is_decided = findings["row"].isin(list(decisions))
    doubted = findings[(findings["action"] != reasons.KEEP) | is_decided]
    doubted = doubted.sort_values("doubt", ascending=False, kind="stable")
    undecided = doubted.index[~is_decided[doubted.index]]
    shown = doubted.drop(undecided[MOST_PAIRS:])
    notes = []
    if left_out := len(doubted) - len(shown):
        notes.append(f"The page leaves out the {left_out} least doubted of {len(doubted)} pairs.")

    own = shown["image"][~shown["reason"].isin(WITHOUT_A_PHOTO)]
    names = sorted(pd.concat([own, shown["duplicate_of"], shown["moved_to"]]).dropna().unique())
    first_captions = findings.drop_duplicates("image").set_index("image")["caption"]
    marked = {reasons.SENTENCE.text: MARKED_IN_A_SENTENCE, reasons.DETAIL.text: MARKED_IN_A_CAPTION}
    suggestions = suggest(sorted(own.unique())) if suggest and len(own) else {}
    shown = shown.assign(
        suggestion=shown["image"].map(suggestions.get),
        words=[w[: marked.get(r, 0)] for w, r in zip(shown["words"], shown["reason"], strict=True)],
        other_caption=shown["duplicate_of"].map(first_captions),
    )
    data = {
        "id": text_digest(" ".join(findings["check"]))[:32],
        "pairs": shown.astype(object).where(shown.notna(), None).to_dict("records"),
        "pictures": list(zip(names, _pictures(photo_folder, names), strict=True)),
        "decisions": {
            row: {"action": action, "caption": edit} for row, (action, edit) in decisions.items()
        },
    }
    script = Path(__file__).with_name("review.js").read_text(encoding="utf-8")
    source = Path(__file__).with_name("review.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        title=title,
        total=len(findings),
        notes=notes,
        data=data,
        has_suggestions=bool(suggestions),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, page)
    return notes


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
