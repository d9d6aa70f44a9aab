"""Which encoder judges which pair: one that knows its language."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..encoders.cached import CachedEncoder
from ..pairs.languages import MOSTLY, is_foreign
from ..pairs.table import PairTable
from ..scoring.similarity import MULTILINGUAL
from .evidence import gather
from .rules import FLAGS, Judgement, apply_rules

FEWEST_FOREIGN_PAIRS = 48  # fewer are judged among English pairs, which show what is usual


def judge(table: PairTable, encoder: str) -> Judgement:
    """Captions in another language go to an encoder that knows it, where they need one."""
    foreign, multilingual = is_foreign(table.captions()), MULTILINGUAL.get(encoder)
    if multilingual and foreign.mean() > MOSTLY:
        try:
            other = CachedEncoder(multilingual)
        except InputError as error:
            return _unread(_judge(table, CachedEncoder(encoder)), np.ones_like(foreign), error)
        judged = _judge(table, other)
        note = f"Most captions are not English, so {multilingual} judged them."
        return replace(judged, pairs=judged.pairs.assign(foreign=True), notes=[note, *judged.notes])

    judged = _judge(table, CachedEncoder(encoder))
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
    pairs, renewed = judged.pairs.assign(foreign=foreign), ["score", "unrelated", *FLAGS]
    pairs.loc[foreign, renewed] = again.pairs.set_axis(chosen).loc[foreign[chosen], renewed]
    pieces = again.pieces.assign(pair=chosen[again.pieces["pair"]])
    parts = [judged.pieces[~foreign[judged.pieces["pair"]]], pieces[foreign[pieces["pair"]]]]
    note = f"{foreign.sum()} caption(s) are not English, so {encoder.name} judged them."
    pieces = pd.concat(parts, ignore_index=True)
    return replace(judged, pairs=pairs, pieces=pieces, notes=[*judged.notes, note])


def _judge(table: PairTable, encoder: CachedEncoder) -> Judgement:
    return apply_rules(table, gather(encoder, table))
