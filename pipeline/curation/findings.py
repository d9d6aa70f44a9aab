"""The findings: for each pair an action, a reason in plain words, and how suspect it is."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..core.progress import tell
from ..encoders.cached import CachedEncoder
from ..pairs.sentences import EMPTY_WORDS, WORD
from ..pairs.table import PairTable, original_of
from ..scoring.second_opinion import DEFAULT_VLM, SecondOpinion
from ..scoring.similarity import DEFAULT_ENCODER
from . import reasons
from .doubt import REVIEW_ABOVE, chance, opinion_signals, suspect_words, word_signals
from .judgement import Judgement, judge
from .junk import is_file_name, same_wording

COLUMNS = ["row", "image", "caption", "score", "doubt", "action", "reason", "words"]
COLUMNS += ["duplicate_of", "moved_to", "code", "suggestion", "repeats"]


@dataclass(frozen=True)
class Models:
    encoder: str
    second_opinion: str | None = None
    fast: bool = False

    @classmethod
    def named(cls, encoder: str | None, thorough: bool, vlm: str | None) -> Self:
        return cls(encoder or DEFAULT_ENCODER, (vlm or DEFAULT_VLM) if thorough else None)

    def faster(self) -> Self:
        """With the encoder in 8-bit integers, or else as they are, with a word on why."""
        cause = CachedEncoder(self.encoder).obstacle_to_rounding()
        if cause := "--thorough takes nearly all the time" if self.second_opinion else cause:
            tell(f"--fast is not used, since {cause}.")
        return replace(self, fast=not cause)


class Findings(NamedTuple):
    table: pd.DataFrame  # with COLUMNS
    notes: list[str]


def is_wrong(findings: pd.DataFrame) -> pd.Series:
    """What "probably wrong" means, wherever simicl says it."""
    return findings["action"].isin([reasons.DROP, reasons.MOVE])


def find(table: PairTable, models: Models) -> Findings:
    """For pairs whose photos open. `split` is empty where the file gives none."""
    if models.second_opinion:
        SecondOpinion(models.second_opinion)  # a wrong name must not wait for the embedding
    pairs, judged = table.pairs, judge(table, models.encoder, models.fast)
    seen, doubted = judged.pairs, _doubts(table, judged, models.second_opinion)
    original, is_read = original_of(pairs), ~seen["unread"]
    is_doubted = (doubted["doubt"] > REVIEW_ABOVE) & (judged.tells_apart | doubted["asked"])
    # A second opinion that finds nothing amiss leaves the matter to the user.
    is_vetoed = doubted["asked"] & ~is_doubted

    causes = {
        reasons.EMPTY: pairs["caption"] == "",
        reasons.FILE_NAME: pairs["caption"].map(is_file_name),
        reasons.SHIFTED: seen["shift"] != 0,
        reasons.BOILERPLATE: seen["boilerplate"] & is_read,
        reasons.MISMATCH: seen["mismatch"] & is_read & ~is_vetoed & ~seen["vague"],
    }
    standing = ~np.any(list(causes.values()), axis=0)
    same = pd.DataFrame({"photo": original, "text": same_wording(pairs["caption"])})
    is_repeated = same[standing].duplicated().reindex(pairs.index, fill_value=False)
    first_split = pairs["split"].groupby(original).transform("first")
    causes |= {
        reasons.REPEATED: is_repeated,
        reasons.FOREIGN: ~is_read & is_doubted,
        reasons.VAGUE: seen["vague"],
        reasons.WEAK: seen["mismatch"] | (is_doubted & ~doubted["asked"] & ~doubted["long"]),
        reasons.SENTENCE: is_doubted & doubted["long"],
        reasons.DETAIL: is_doubted,
        reasons.LEAKED: (pairs["split"] != first_split)
        & (pairs["split"] != "")
        & (first_split != ""),
        reasons.COPY: pairs["duplicate_of"].notna(),
    }
    conditions = [np.asarray(holds, bool) for holds in causes.values()]
    action = np.select(conditions, [cause.action for cause in causes], reasons.KEEP)
    reason = np.select(conditions, [cause.text for cause in causes], "")

    is_certain = np.isin(
        reason, [reasons.EMPTY.text, reasons.FILE_NAME.text, reasons.BOILERPLATE.text]
    )
    target = (pairs["row"] + seen["shift"]).map(pairs.set_index("row")["image"])
    found = pairs[["row", "image", "caption"]].assign(
        score=seen["score"],
        doubt=doubted["doubt"].mask(is_certain, 1.0),
        action=action,
        reason=reason,
        code=np.select(conditions, [cause.code for cause in causes], ""),
        words=doubted["words"].where(doubted["asked"] | (reason == reasons.SENTENCE.text)),
        duplicate_of=pairs["duplicate_of"].mask(is_repeated, original),
        moved_to=target.where(action == reasons.MOVE),
    )
    leaked = original[causes[reasons.LEAKED]].nunique()
    notes = [f"{leaked} photo(s) have copies in several splits."] if leaked else []
    return Findings(typed(found), [*judged.notes, *notes])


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


def sentence_signals(
    table: PairTable, judged: Judgement, second_opinion: str | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """A row for each sentence, and one for each word of those that the second opinion read."""
    pieces = judged.pieces
    is_readable = ~(judged.pairs["foreign"] | table.pairs["caption"].map(is_file_name))
    asked = pieces[is_readable.to_numpy(bool)[pieces["pair"]]]
    if second_opinion is None or asked.empty:
        return pieces, None
    photos = table.photos()
    claims = [(photos[pair], text) for pair, text in zip(asked["pair"], asked["text"], strict=True)]
    yes, words = word_signals(second_opinion, claims)
    signals = pieces.join(opinion_signals(yes, words).set_axis(asked.index))
    return signals, words.assign(claim=asked.index[words["claim"]])


def _doubts(table: PairTable, judged: Judgement, second_opinion: str | None) -> pd.DataFrame:
    """For each pair: its worst sentence's `doubt` and `words`, and if it is `long` or `asked`."""
    pieces, words = sentence_signals(table, judged, second_opinion)
    pieces = pieces.assign(doubt=chance(pieces), long=pieces["sentences"] > 0, asked=False)
    if words is not None:
        pieces["asked"] = pieces["yes"].notna()
    worst = pieces.loc[pieces.groupby("pair")["doubt"].idxmax()].set_index("pair")
    stating = worst["text"][worst["long"]].map(
        lambda text: [*dict.fromkeys(w for w in WORD.findall(text) if w.lower() not in EMPTY_WORDS)]
    )
    worst["words"] = stating.astype(object)
    if words is not None:
        blamed = suspect_words(words, pieces["doubt"].to_numpy(), pieces["pair"].to_numpy())
        worst["words"] = blamed.combine_first(worst["words"])
    whole = worst[["doubt", "words", "long", "asked"]].reindex(table.pairs.index)
    return whole.assign(**{name: whole[name].eq(True) for name in ("long", "asked")})
