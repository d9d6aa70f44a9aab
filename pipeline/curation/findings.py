"""The findings: for each pair an action, a reason in plain words, and how suspect it is."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..core.methods import Method
from ..core.progress import tell
from ..core.vectors import unit
from ..formats.records import OtherCells
from ..pairs.table import PairTable, original_of
from ..scoring.second_opinion import DEFAULT_VLM, SecondOpinion
from ..scoring.similarity import DEFAULT_ENCODER, FAST_ENCODER
from . import forms, reasons
from .doubt import REVIEW_ABOVE, review_line
from .evidence import AT_ONCE
from .judgement import judge
from .reasons import Reason
from .repeats import is_leaked, repeats
from .rules import Judgement
from .suspicion import suspicions

COLUMNS = ["row", "image", "caption", "score", "doubt", "action", "reason", "words"]
COLUMNS += ["duplicate_of", "moved_to", "code", "suggestion", "repeats"]
MOST_OFFERED = 5000  # captions, in place of a placeholder


@dataclass(frozen=True)
class Models:
    encoder: str
    second_opinion: str | None = None
    rivals: bool = False  # they cost further texts, and only ever send a pair to review

    @classmethod
    def named(cls, encoder: str | None, thorough: bool, vlm: str | None, fast: bool) -> Self:
        """Those of `clean`, from its options."""
        if fast and encoder not in (None, FAST_ENCODER):
            tell("--fast is not used, since it only chooses a model, and --model names one.")
        elif fast and thorough and not encoder:
            tell("--fast is not used, since --thorough takes nearly all the time.")
        usual = FAST_ENCODER if fast and not thorough else DEFAULT_ENCODER
        return cls(encoder or usual, (vlm or DEFAULT_VLM) if thorough else None, rivals=True)


class Findings(NamedTuple):
    table: pd.DataFrame  # with COLUMNS
    notes: list[str]


def is_wrong(findings: pd.DataFrame) -> pd.Series:
    """What "probably wrong" means, wherever simicl says it."""
    return findings["action"].isin([reasons.DROP, reasons.MOVE])


def with_findings(scores: pd.DataFrame, findings: pd.DataFrame, method: Method) -> pd.DataFrame:
    """A method's scores with what it reads of the findings. `wrong` marks what it would drop."""
    is_doubted = (findings["doubt"] > REVIEW_ABOVE) & (method.drop == "doubted")
    told = findings[["doubt", "action", "reason", "code"]]
    return scores.join(told.assign(wrong=is_wrong(findings) | is_doubted))


def find(table: PairTable, models: Models, other_cells: OtherCells | None = None) -> Findings:
    """For pairs whose photos open. `split`, and any `group`, is empty where the file has none."""
    if models.second_opinion:
        SecondOpinion(models.second_opinion)  # a wrong name must not wait for the embedding
    pairs, judged = table.pairs, judge(table, models.encoder)
    doubted = suspicions(table, judged, models.second_opinion, models.rivals)
    plain = pairs["caption"].map(forms.without_markup).astype("str")
    repeated = repeats(table, other_cells)
    causes = _causes(pairs, judged, doubted, repeated, plain)
    # The first cause that holds is the pair's.
    first = np.select(
        [np.asarray(holds, bool) for holds in causes.values()], range(len(causes)), -1
    )
    chosen = pd.DataFrame([*causes, reasons.FINE]).iloc[first].set_axis(pairs.index)

    def has(*some: Reason) -> pd.Series:
        return chosen["code"].isin([reason.code for reason in some])

    suggestion = doubted["suggestion"].where(has(reasons.RIVAL, reasons.FINE))
    suggestion = suggestion.mask(has(reasons.MARKUP) & (plain != ""), plain)
    is_blank = has(reasons.PLACEHOLDER)
    suggestion[is_blank] = _best_captions(judged, is_blank, has(reasons.FINE))
    target = (pairs["row"] + judged.pairs["shift"]).map(pairs.set_index("row")["image"])
    # The photos of one group vouch for their form's text, so its own doubt may be far too low.
    doubt = doubted["doubt"].clip(lower=REVIEW_ABOVE * judged.pairs["form_text"])
    found = pairs[["row", "image", "caption"]].assign(
        score=judged.pairs["score"],
        doubt=doubt.mask(has(reasons.EMPTY, reasons.FILE_NAME, reasons.BOILERPLATE), 1),
        action=chosen["action"],
        reason=chosen["text"],
        code=chosen["code"],
        words=doubted["words"].where(doubted["asked"] | doubted["rival"] | has(reasons.SENTENCE)),
        suggestion=suggestion,
        duplicate_of=original_of(pairs).where(
            pairs["duplicate_of"].notna() | repeated["row"].notna()
        ),
        repeats=repeated["row"],
        moved_to=target.where(has(reasons.SHIFTED)),
    )
    leaked = original_of(pairs)[causes[reasons.LEAKED]].nunique()
    notes = [f"{leaked} photo(s) are in several splits, or have copies there."] if leaked else []
    return Findings(typed(found), [*judged.notes, *notes])


def _causes(
    pairs: pd.DataFrame,
    judged: Judgement,
    doubted: pd.DataFrame,
    repeated: pd.DataFrame,
    plain: pd.Series,
) -> dict[Reason, pd.Series]:
    seen, is_read, original = judged.pairs, ~judged.pairs["unread"], original_of(pairs)
    is_doubted = doubted["doubt"] > review_line(doubted["rival"])
    is_doubted &= judged.tells_apart | doubted["asked"] | doubted["rival"]
    # A second opinion that finds nothing amiss leaves the matter to the user.
    is_vetoed = doubted["asked"] & ~is_doubted
    is_file_name = pairs["caption"].map(forms.is_file_name)
    is_placeholder = plain.map(forms.is_placeholder) & ~seen["fits_clearly"]
    has_markup, is_known = plain != pairs["caption"], pairs["row"] < 0
    return {
        reasons.EMPTY: pairs["caption"] == "",
        reasons.FILE_NAME: is_file_name & ~seen["fits_clearly"],
        reasons.SHIFTED: seen["shift"] != 0,
        reasons.PLACEHOLDER: is_placeholder | is_file_name,
        reasons.BOILERPLATE: seen["shared"] & pairs["caption"].map(forms.is_page_furniture),
        reasons.MARKUP: has_markup,  # which may be all that spoils its fit
        reasons.UNJUDGED: doubted["unjudged"] & seen["mismatch"],
        reasons.MISMATCH: seen["mismatch"] & is_read & ~is_vetoed,
        reasons.REPEATED: repeated["surplus"],
        reasons.FOREIGN: ~is_read & is_doubted,
        reasons.SHARED: seen["shared"] | seen["form_text"],
        reasons.VAGUE: seen["vague"],
        reasons.RIVAL: is_doubted & doubted["rival"],
        reasons.WEAK: seen["mismatch"] | (is_doubted & ~doubted["asked"] & ~doubted["long"]),
        reasons.SENTENCE: is_doubted & doubted["long"],
        reasons.DETAIL: is_doubted,
        reasons.LEAKED: is_leaked(pairs),
        reasons.LISTED: original.isin(original[is_known]) & ~is_known,
        reasons.SIMILAR: repeated["row"].notna() & ~repeated["fills"],
        reasons.COPY: pairs["duplicate_of"].notna(),
    }


def _best_captions(judged: Judgement, wanted: pd.Series, is_fine: pd.Series) -> list[str | None]:
    """For each `wanted` pair, the one among some fine captions that fits its photo best."""
    photos, pairs = judged.evidence.photos, np.flatnonzero(wanted)
    owners = judged.evidence.pieces["pair"].to_numpy()
    is_offered = is_fine.to_numpy(bool)[owners] & (photos.place_in_sample(owners) >= 0)
    pieces = judged.evidence.pieces[is_offered]
    if pieces.empty or not len(pairs):
        return [None] * len(pairs)
    texts = sorted(set(pieces["text"]))[:: len(pieces) // MOST_OFFERED + 1]
    vectors = unit(judged.evidence.encoder.captions.get(texts, "pooled"))
    parts = np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE))
    return [
        forms.without_names(texts[best])
        for part in parts
        for best in (photos.of(part) @ vectors.T).argmax(1)
    ]


def typed(found: pd.DataFrame) -> pd.DataFrame:
    """The same types whatever was found, with an empty list where no word is suspect."""
    found = found.reindex(columns=COLUMNS)
    words = found["words"].astype(object).map(lambda own: own if isinstance(own, list) else [])
    texts = dict.fromkeys(
        ["image", "caption", "action", "reason", "duplicate_of", "moved_to", "code", "suggestion"],
        "str",
    )
    return found.astype(
        texts | {"score": "float64", "doubt": "float64", "repeats": "Int64"}
    ).assign(words=words)
