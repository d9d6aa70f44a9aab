"""One number for how suspect a sentence is, from all its signals, and which words are to blame.

The weights are logistic regressions that `python -m benchmarks.fit_doubt` fits and writes.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from ..pairs.photos import Photo
from ..pairs.sentences import EMPTY_WORDS, WORD
from ..scoring.second_opinion import SecondOpinion

WEIGHTS_FILE = Path(__file__).with_name("doubt.json")
REVIEW_ABOVE = 0.5  # the weights' intercepts put the chosen threshold here
LOWEST_SIGNAL = -8.0
SMALLEST_SPREAD = 1e-3


@cache
def weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))


def combined(signals: pd.DataFrame, kind: str) -> np.ndarray:
    own = weights()[kind]
    return np.asarray(
        sum(w * signals[name] for name, w in own.items() if name != "intercept") + own["intercept"]
    )


def chance(signals: pd.DataFrame) -> np.ndarray:
    """With the second opinion where there is one."""
    logits = combined(signals, "quick")
    if "yes" in signals:
        logits = np.where(signals["yes"].notna(), combined(signals, "thorough"), logits)
    return np.asarray(expit(logits))


def encoder_signals(pieces: pd.DataFrame, is_right: np.ndarray) -> pd.DataFrame:
    """Each in deviations from the file's right pairs, so that no subject or size shifts it."""
    raw = pd.DataFrame({"cosine": pieces["own"], "margin": pieces["own"] - pieces["best"]})
    right = raw[is_right] if is_right.sum() > 1 else raw
    # Half from the better side alone, which the remaining faults do not widen.
    spread = (right.quantile(0.8413) - right.median() + right.std(ddof=0)) / 2
    signals = ((raw - right.median()) / spread.clip(lower=SMALLEST_SPREAD)).fillna(0)
    sentences = pieces.groupby("pair")["pair"].transform("size")
    return signals.clip(lower=LOWEST_SIGNAL).assign(sentences=np.log(sentences))


def word_signals(name: str, claims: Sequence[tuple[Photo, str]]) -> tuple[np.ndarray, pd.DataFrame]:
    """The model's `yes` to each sentence, and a row for each word that states something."""
    columns = ["likelihood", "gain", "rival"]
    yes, *arrays = SecondOpinion(name).about(claims, "yes", *columns)
    rows = []
    for claim, (_, text) in enumerate(claims):
        words = list(enumerate(WORD.findall(text)[: arrays[0].shape[1]]))
        stating = [(at, word) for at, word in words if word.lower() not in EMPTY_WORDS]
        rows += [
            (claim, word, *(float(a[claim, at]) for a in arrays)) for at, word in stating or words
        ]
    return yes, pd.DataFrame(rows, columns=["claim", "word", *columns])


def opinion_signals(yes: np.ndarray, words: pd.DataFrame) -> pd.DataFrame:
    by_claim = (
        words.assign(blame=combined(words, "words"))
        .groupby("claim")
        .agg(worst_word=("blame", "max"), mean_gain=("gain", "mean"))
    )
    signals = by_claim.reindex(range(len(yes))).fillna(0).assign(yes=yes)
    return signals.clip(lower=LOWEST_SIGNAL)


def suspect_words(
    words: pd.DataFrame, doubt_of_claim: np.ndarray, pair_of_claim: np.ndarray
) -> pd.Series:
    """Each pair's distinct words: those of its worst sentence first, each by its own blame."""
    claims = words["claim"].to_numpy()
    ranked = words.assign(
        pair=pair_of_claim[claims], doubt=doubt_of_claim[claims], blame=combined(words, "words")
    ).sort_values(["doubt", "blame"], ascending=False, kind="stable")
    return ranked.drop_duplicates(["pair", "word"]).groupby("pair")["word"].agg(list)
