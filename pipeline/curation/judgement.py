"""What the models make of each pair: the mismatch rule, shifted rows, and the signals of doubt."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..encoders.cached import CachedEncoder
from ..pairs.table import PairTable, original_of
from ..scoring.similarity import pair_cosines
from .doubt import REVIEW_ABOVE, chance, encoder_signals
from .evidence import NEIGHBOURS, OFFSETS, Evidence, gather
from .junk import is_boilerplate, same_wording
from .languages import MULTILINGUAL, is_foreign
from .mismatch import LEAST_SEPARATION, Mixture, fits_of, surely_wrong
from .shifts import shifted_by

FEWEST_PHOTOS = 5  # to compare a caption with
FEWEST_FOREIGN_PAIRS = 48  # fewer are judged among English pairs, which show what is usual
VAGUE_FIT = 1.0  # with other photos, in the unit of mismatch.py
MOSTLY = 0.5
ROUNDING_ERROR = 0.004  # of a cosine in int8: about two standard deviations


@dataclass(frozen=True)
class Judgement:
    # A row for each pair: `score`, and whether it is a `mismatch`, `boilerplate` or `vague`, is
    # `foreign`, or is `unread` for that; and the `shift` to the row that its caption belongs to.
    pairs: pd.DataFrame
    pieces: pd.DataFrame  # a row for each sentence: `pair`, `text`, and the encoder's signals
    tells_apart: bool
    notes: list[str]


def judge(table: PairTable, encoder: str, fast: bool = False) -> Judgement:
    """Captions in another language go to an encoder that knows it, where they need one.

    `fast` needs an `encoder` that can be rounded, and leaves that other one exact.
    """
    foreign, multilingual = is_foreign(table.captions()), MULTILINGUAL.get(encoder)
    if multilingual and foreign.mean() > MOSTLY:
        try:
            other = CachedEncoder(multilingual)
        except InputError as error:
            return _unread(_judge(table, CachedEncoder(encoder)), np.ones_like(foreign), error)
        judged = _judge(table, other)
        note = f"Most captions are not English, so {multilingual} judged them."
        return replace(judged, pairs=judged.pairs.assign(foreign=True), notes=[note, *judged.notes])

    judged = (_judge_fast if fast else _judge)(table, CachedEncoder(encoder))
    if encoder in MULTILINGUAL.values() or foreign.mean() > MOSTLY or not foreign.any():
        return replace(judged, pairs=judged.pairs.assign(foreign=foreign))
    try:
        if not multilingual:
            raise InputError(f"{encoder} may know English alone.")
        return _with_foreign_pairs(judged, table, foreign, CachedEncoder(multilingual))
    except InputError as error:
        return _unread(judged, foreign, error)


def _unread(judged: Judgement, foreign: np.ndarray, cause: InputError) -> Judgement:
    pairs = judged.pairs.assign(foreign=foreign, unread=foreign)
    note = f"{foreign.sum()} caption(s) are not English, and none of those is dropped: {cause}"
    return replace(judged, pairs=pairs, notes=[*judged.notes, note])


def _with_foreign_pairs(
    judged: Judgement, table: PairTable, foreign: np.ndarray, encoder: CachedEncoder
) -> Judgement:
    english = table.pairs[~foreign & ~judged.pairs["mismatch"] & (table.pairs["caption"] != "")]
    wanted = max(FEWEST_FOREIGN_PAIRS - table.pairs["sha256"][foreign].nunique(), 0)
    examples = english.sort_values(["sha256", "caption"]).drop_duplicates("sha256").index[:wanted]
    chosen = np.union1d(np.flatnonzero(foreign), examples)
    again = _judge(replace(table, pairs=table.pairs.iloc[chosen].reset_index(drop=True)), encoder)

    # The rows around a foreign one are not in that table, so its shift is the first judgement's.
    pairs, renewed = (
        judged.pairs.assign(foreign=foreign),
        ["score", "mismatch", "boilerplate", "vague"],
    )
    pairs.loc[foreign, renewed] = again.pairs.set_axis(chosen).loc[foreign[chosen], renewed]
    pieces = again.pieces.assign(pair=chosen[again.pieces["pair"]])
    parts = [judged.pieces[~foreign[judged.pieces["pair"]]], pieces[foreign[pieces["pair"]]]]
    note = f"{foreign.sum()} caption(s) are not English, so {encoder.name} judged them."
    return Judgement(
        pairs, pd.concat(parts, ignore_index=True), judged.tells_apart, [*judged.notes, note]
    )


def _judge(table: PairTable, encoder: CachedEncoder) -> Judgement:
    return _decide(table, _evidence(table, encoder), encoder.name)


def _judge_fast(table: PairTable, encoder: CachedEncoder) -> Judgement:
    """From rounded vectors, but with exact cosines for the pairs that rounding could tip."""
    rough = _evidence(table, encoder.rounded())
    # Half move each way, so that the file's own statistics stay where they are.
    signs = np.array([int(key[0], 16) % 2 * 2 - 1 for key in table.pairs["sha256"]])
    nudges = ROUNDING_ERROR * signs[rough.pieces["pair"]]
    one, other = (
        _verdicts(_decide(table, rough.with_own(rough.pieces["own"] + own), encoder.name))
        for own in (nudges, -nudges)
    )
    close = rough.pieces[(one != other).any(axis=1).to_numpy()[rough.pieces["pair"]]]
    cosines, photos = rough.pieces["own"].copy(), table.photos()
    if len(close):
        own_photos = [photos[pair] for pair in close["pair"]]
        cosines[close.index] = pair_cosines(encoder, own_photos, close["text"].tolist())
    judged = _decide(table, rough.with_own(cosines), encoder.name)
    note = f"--fast scored {close['pair'].nunique()} pair(s) near a decision again, exactly."
    return replace(judged, notes=[*judged.notes, note])


def _verdicts(judged: Judgement) -> pd.DataFrame:
    doubted = judged.pieces["pair"][chance(judged.pieces) > REVIEW_ABOVE]
    flags = judged.pairs[["mismatch", "boilerplate", "vague", "shift"]]
    return flags.assign(doubted=flags.index.isin(doubted) & judged.tells_apart)


def _evidence(table: PairTable, encoder: CachedEncoder) -> Evidence:
    rows, families = pd.Index(table.pairs["row"]), original_of(table.pairs).factorize()[0]
    neighbours = np.column_stack([rows.get_indexer(rows + offset) for offset in OFFSETS])
    return gather(encoder, table.photos(), families, table.captions(), neighbours)


def _decide(table: PairTable, gathered: Evidence, encoder: str) -> Judgement:
    (pieces, evidence), families = gathered, original_of(table.pairs).factorize()[0]
    flags = dict.fromkeys(["mismatch", "boilerplate", "vague", "foreign", "unread"], False)
    pairs = pd.DataFrame({"score": evidence["own"], "shift": 0, **flags})

    def judgement(note: str | None) -> Judgement:
        is_right = (
            ~pairs[["mismatch", "boilerplate", "shift"]].any(axis=1).to_numpy()[pieces["pair"]]
        )
        signals = pieces[["pair", "text"]].join(encoder_signals(pieces, is_right))
        return Judgement(pairs, signals, note is None, [note] if note else [])

    if families.max() + 1 < FEWEST_PHOTOS:
        return judgement(
            f"With under {FEWEST_PHOTOS} photos, no caption can be compared with others."
        )
    fits, usual = (fits_of(evidence[name], evidence) for name in ("own", "usual"))
    beside = fits_of(evidence[NEIGHBOURS], evidence)
    pairs["shift"] = shift = _shifts(fits, beside, usual)
    for column, offset in enumerate(OFFSETS):  # the rest is judged as if those were moved back
        fits[shift == offset] = beside[shift == offset, column]
    if not (mixture := Mixture.of(fits)).tells_apart:
        return judgement(
            f"{encoder} finds these captions no better for their own photos than for others, "
            "so it cannot tell which are wrong. It may not know their language or subject, the "
            "photos may all be alike, or nearly all pairs may be wrong."
        )
    is_low, wording = (
        fits < mixture.mean - 2 * mixture.deviation,
        same_wording(table.pairs["caption"]),
    )
    pairs["mismatch"] = surely_wrong(np.nan_to_num(mixture.chance_of_wrong(fits)))
    pairs["boilerplate"] = is_boilerplate(wording, families, fits - usual, is_low)
    pairs["vague"] = is_low & (usual > VAGUE_FIT) & (fits - usual < LEAST_SEPARATION)
    return judgement(None)


def _shifts(fits: np.ndarray, beside: np.ndarray, usual: np.ndarray) -> np.ndarray:
    mixtures = [Mixture.of(fits)]
    if not mixtures[0].tells_apart:  # as when the whole file has slipped
        mixtures = [mixture for mixture in map(Mixture.of, beside.T) if mixture.tells_apart]
    if not mixtures:
        return np.zeros(len(fits), int)
    mixture = min(mixtures, key=lambda own: own.wrong_share)
    # A vague caption fits the next row's photo as it fits any other.
    beside = np.where(beside - usual[:, None] < LEAST_SEPARATION, np.nan, beside)
    support = mixture.support(np.column_stack([fits, beside]))
    return shifted_by(support, OFFSETS, mixture.wrong_share)
