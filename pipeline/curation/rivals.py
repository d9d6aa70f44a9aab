"""Find a wrong colour, person or thing: the caption fits better with a rival in its place."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.vectors import TINY, unit
from ..pairs.rival_words import LISTED_WORDS, Group, replaced, uses_of
from .evidence import AT_ONCE, Evidence
from .word_groups import FEWEST_CAPTIONS, groups_of

MOST_SAMPLED = 2000  # captions, which choose the groups
LEAST_WINS = 0.35  # of the captions' own words, beyond what chance would give
KNOWN = 0.25  # of its own captions, that a word of the file must win
SIGNALS = ["gap", "lag", "gain"]


def trusted_groups(evidence: Evidence) -> list[Group]:
    """Those in which most captions' own word wins, as it does on photos of single things."""
    pieces = evidence.pieces[
        evidence.photos.place_in_sample(evidence.pieces["pair"].to_numpy()) >= 0
    ]
    pieces = pieces.sort_values("text", kind="stable")[:: len(pieces) // MOST_SAMPLED + 1]
    trusted = []
    for group in groups_of(pieces["text"].tolist()):
        users, allowed = _users(group, pieces)
        if len(users) < FEWEST_CAPTIONS:
            continue
        winners = _scores(evidence, group, users["pair"].to_numpy()).argmax(1)
        wins, chance = allowed[np.arange(len(users)), winners], allowed[:, winners].mean()
        if wins.mean() > 0.5 and wins.mean() - chance > LEAST_WINS * (1 - chance):
            # Of the file's own words, the encoder may not know some, which then always lose.
            known = pd.Series(wins).groupby(users["word"].str.lower().to_numpy()).mean() > KNOWN
            words = (w for w in group.words if w in LISTED_WORDS or known.get(w, False))
            trusted.append(group._replace(words=tuple(words)))
    return trusted


def rival_signals(evidence: Evidence, groups: Sequence[Group]) -> pd.DataFrame:
    """For each `pair` and each of the groups that it has a `word` of, that word's best `rival`.

    `gap` is how far the rival leads as a bare prompt, `lag` how far all words do on average, and
    `gain` how far the rival leads within the caption. Only a rival that leads as a prompt is tried
    there, so a right caption seldom costs a further text.
    """
    found = list[pd.DataFrame]()
    for group in groups:
        users, allowed = _users(group, evidence.pieces)
        scores = _scores(evidence, group, users["pair"].to_numpy())
        own, others = np.where(allowed, scores, -np.inf).max(1), np.where(allowed, -np.inf, scores)
        rivals = np.array(group.words)[others.argmax(1)]
        users = users.assign(rival=rivals, gap=others.max(1) - own, lag=scores.mean(1) - own)
        found.append(users.iloc[np.flatnonzero(~allowed.all(1))])
    if not found:
        return pd.DataFrame(columns=["pair", "word", "rival", *SIGNALS], dtype=float)
    rows = pd.concat(found, ignore_index=True)
    gains, tried = rows["gap"].to_numpy(float, copy=True), np.flatnonzero(rows["gap"] > 0)
    texts = [replaced(*own) for own in rows[["text", "word", "rival"]].to_numpy()[tried]]
    for positions, block in evidence.encoder.captions.blocks(texts, "pooled") if texts else []:
        part = rows.iloc[tried[positions]]
        cosines = np.vecdot(unit(block), evidence.photos.of(part["pair"].to_numpy()))
        gains[part.index] = cosines - part["own"]
    signals = rows.assign(gain=gains)[SIGNALS] / max(evidence.pieces["spread"].mean(), TINY)
    return rows[["pair", "word", "rival"]].join(signals)


def _users(group: Group, pieces: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The pieces with a `word` of the group, and which of the group's words each one allows."""
    positions, words, allowed = uses_of(group, pieces["text"])
    return pieces[["pair", "text", "own"]].iloc[positions].assign(word=words), allowed


def _scores(evidence: Evidence, group: Group, pairs: np.ndarray) -> np.ndarray:
    """(pairs, the group's words): the cosine of each photo with each word's bare prompt."""
    vectors = unit(evidence.encoder.captions.get(group.prompts, "pooled"))
    parts = np.split(pairs, range(AT_ONCE, len(pairs), AT_ONCE))
    return np.concatenate([evidence.photos.of(part) @ vectors.T for part in parts])
