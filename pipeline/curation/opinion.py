"""What the second opinion says of each sentence, and which of its words are to blame."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.progress import tell
from ..core.vectors import TINY
from ..encoders.store import pair_key
from ..pairs.photos import Photo
from ..pairs.sentences import EMPTY_WORDS, WORD, names_in
from ..scoring.second_opinion import DEFAULT_VLM, Claim, SecondOpinion
from .doubt import LOWEST_SIGNAL, PRIOR_RIGHT, chances, log_ratio
from .mismatch import LEAST_SEPARATION, Mixture

FEWEST_SWAPPED, MOST_SWAPPED = 4, 100
OF_A_WORD = ["likelihood", "gain", "rival"]
OF_THE_ENCODER = ["fitted", "cosine", "margin"]


def stating_words(text: str, visible: frozenset[str]) -> list[tuple[int, str]]:
    """With their positions. No photo can show a name, unless it is one of the `visible` words."""
    words, names = list(enumerate(WORD.findall(text))), names_in(text)
    stating = [(at, word) for at, word in words if word.lower() not in EMPTY_WORDS]
    return [(at, word) for at, word in stating if word not in names or word.lower() in visible]


class Opinion(NamedTuple):
    # Log-likelihood ratios of a wrong sentence, from the judge `alone`, and with the encoder as
    # `near`. It lacks the pairs that a server left unjudged, and all if the judge tells none apart.
    pieces: pd.DataFrame
    words: pd.DataFrame  # a row for each, with its `piece` and its `blame`
    unjudged: list[int]  # the pairs about which a server gave no answer


def second_opinion(
    name: str, photos: Sequence[Photo], pieces: pd.DataFrame, visible: frozenset[str]
) -> Opinion:
    """The weights were fitted for the default judge. Any other is calibrated on this file."""
    if name == DEFAULT_VLM:
        signals, words = opinion_signals(photos, pieces, visible)
        alone, near = (
            log_ratio(signals, "opinion"),
            log_ratio(against_the_right(signals), "thorough"),
        )
        return Opinion(pieces.assign(alone=alone, near=near), words, [])

    judge = SecondOpinion(name)
    (yes,) = judge.about(_claims(photos, pieces), "yes")
    unjudged = pieces["pair"][np.isnan(yes)].tolist()
    pieces = pieces[~pieces["pair"].isin(unjudged)]
    claims = _claims(photos, pieces)
    words = _words(judge, claims, pieces, visible, ["gain"] if judge.judges_words else [])
    words["blame"] = -words.get("gain", 0)
    if (ratios := _calibrated(judge, claims)) is None:
        tell(
            f"Warning: {name} finds these captions no better for their own photos than for "
            "others, so its opinion is not used."
        )
        return Opinion(pieces[:0].assign(alone=0.0, near=0.0), words, unjudged)
    return Opinion(pieces.assign(alone=ratios, near=ratios), words, unjudged)


def opinion_signals(
    photos: Sequence[Photo], pieces: pd.DataFrame, visible: frozenset[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`pieces` with the default judge's signals, and their words."""
    judge, claims = SecondOpinion(DEFAULT_VLM), _claims(photos, pieces)
    words = _words(judge, claims, pieces, visible, OF_A_WORD)
    words["blame"] = log_ratio(words, "words")
    of_words = words.groupby("piece").agg(worst_word=("blame", "max"), mean_gain=("gain", "mean"))
    of_words = of_words.reindex(pieces.index).fillna(of_words.median()).fillna(0)
    (yes,) = judge.about(claims, "yes")
    return pieces.join(of_words.assign(yes=yes).clip(lower=LOWEST_SIGNAL)), words


def against_the_right(signals: pd.DataFrame) -> pd.DataFrame:
    """The encoder's signals count from the file's usual pair, which may itself be wrong. Here they
    count from the pairs that the second opinion finds right. A narrow file has no `margin`."""
    opinions = log_ratio(signals, "opinion").to_frame()
    right = 1 - chances(opinions).iloc[:, 0]
    own = signals[OF_THE_ENCODER]
    usual = own.mul(right, axis=0).sum() / (right.sum() + PRIOR_RIGHT / 2)
    signals = signals.assign(**(own - usual))
    return signals.assign(margin=signals["margin"].where(signals["broad"], signals["fitted"]))


def _claims(photos: Sequence[Photo], pieces: pd.DataFrame) -> list[Claim]:
    return [(photos[pair], text) for pair, text in pieces[["pair", "text"]].to_numpy()]


def _words(
    judge: SecondOpinion,
    claims: list[Claim],
    pieces: pd.DataFrame,
    visible: frozenset[str],
    names: list[str],
) -> pd.DataFrame:
    arrays = judge.about(claims, *names) if names else []
    rows = [
        (piece, word, *(array[claim, at] for array in arrays))
        for claim, (piece, text) in enumerate(pieces["text"].items() if names else [])
        for at, word in stating_words(text, visible)
        if at < arrays[0].shape[1]
    ]
    kinds = {"piece": int} | dict.fromkeys(names, float)
    return pd.DataFrame(rows, columns=["piece", "word", *names]).astype(kinds)


def _calibrated(judge: SecondOpinion, claims: list[Claim]) -> np.ndarray | None:
    """Its answers to pairs that were swapped on purpose show what it says to a wrong one."""
    some = sorted(set(claims), key=pair_key)
    some = some[: MOST_SWAPPED + 1]
    swapped = [(a[0], b[1]) for a, b in pairwise(some) if a[0] != b[0] and a[1] != b[1]]
    (yes,), (wrong,) = judge.about(claims, "yes"), judge.about(swapped, "yes")
    if len(wrong := wrong[~np.isnan(wrong)]) < FEWEST_SWAPPED:
        return None
    # A judge that says only yes or no may give every swapped pair the same answer.
    spread = max(wrong.std(), np.concatenate([yes, wrong]).std() / 2, TINY)
    mixture = Mixture.of(fits := (yes - wrong.mean()) / spread)
    return -mixture.support(fits) if mixture.mean >= LEAST_SEPARATION else None


def suspect_words(words: pd.DataFrame, pieces: pd.DataFrame) -> pd.Series:
    """Each pair's distinct words: those of its worst sentence first, each by its own blame."""
    ranked = words.join(pieces[["pair", "near"]], on="piece")
    ranked = ranked.sort_values(["near", "blame"], ascending=False, kind="stable")
    return ranked.drop_duplicates(["pair", "word"]).groupby("pair")["word"].agg(list)
