"""The user's decisions correct the doubts of the pairs that are still undecided.

They change only what goes to review. A drop or a move that the user has not seen is never added.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from ..pairs.rival_words import words_of
from . import reasons
from .decisions import Decision
from .doubt import review_line
from .findings import Findings

FEWEST_DECISIONS, FEWEST_OF_EACH = 20, 3
FOLDS = 5
LEAST_GAIN = 3.0  # in the log-likelihood of decisions that were held out: odds of 20 to 1
MOST_WORDS = 500
SUREST = 1e-4
# How far each kind of feature may move the log-odds, as a standard deviation.
OF_THE_LEVEL, OF_THE_DOUBT, OF_THE_SCORE, OF_A_WORD = 1.5, 0.3, 0.7, 0.7

_BY_DOUBT = [why.code for why in (reasons.WEAK, reasons.DETAIL, reasons.SENTENCE, reasons.RIVAL)]
# A decision on a copy or a leak says nothing of how its caption fits.
_ABOUT_FIT = [
    *_BY_DOUBT,
    *(r.code for r in (reasons.FINE, reasons.MISMATCH, reasons.VAGUE, reasons.SHARED)),
]


def taught(found: pd.DataFrame, decisions: Mapping[int, Decision]) -> Findings:
    """Unchanged, unless what is learnt from some decisions foretells the others better."""
    made = {row: own for row, own in decisions.items() if own.action != reasons.REVIEW}
    is_wrong = found["row"].map(
        {r: bool(d.action != reasons.KEEP or d.caption) for r, d in made.items()}
    )
    is_open = found["code"].isin(_ABOUT_FIT) & found["score"].notna()
    rows, known = found[is_open], is_wrong[is_open].notna().to_numpy()
    labels = is_wrong[is_open][known].to_numpy(float)
    if len(labels) < FEWEST_DECISIONS or min(labels.sum(), (1 - labels).sum()) < FEWEST_OF_EACH:
        return Findings(found, [])

    before = logit(rows["doubt"].clip(SUREST, 1 - SUREST).to_numpy())
    features = _features(rows, before, known)
    own, start, foretold = features[known], before[known], before[known]
    for fold in range(FOLDS):
        out = np.arange(len(labels)) % FOLDS == fold
        foretold[out] += own[out] @ _fit(own[~out], start[~out], labels[~out])
    if _loss(foretold, labels) > _loss(start, labels) - LEAST_GAIN:
        return Findings(found, [])

    doubt = pd.Series(expit(before + features @ _fit(own, start, labels)), rows.index)[~known]
    found = found.assign(doubt=doubt.combine_first(found["doubt"]))
    is_new, is_high = (
        found.index.isin(doubt.index),
        found["doubt"] > review_line(found["suggestion"].notna()),
    )
    added = is_new & is_high & (found["code"] == "")
    cleared = is_new & ~is_high & found["code"].isin(_BY_DOUBT) & found["duplicate_of"].isna()
    for changed, reason in ((added, reasons.LIKE_DROPPED), (cleared, reasons.FINE)):
        found.loc[changed, ["action", "code", "reason"]] = list(reason)
    note = (
        f"From {len(labels)} of your decisions, {added.sum()} more pair(s) go to review, "
        f"and {cleared.sum()} no longer do."
    )
    return Findings(found, [note])


def _features(rows: pd.DataFrame, before: np.ndarray, known: np.ndarray) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(
        analyzer=lambda text: ["", *words_of(text)], binary=True, max_features=MOST_WORDS
    )
    words = counter.fit(rows["caption"][known]).transform(rows["caption"])
    score = (rows["score"] - rows["score"][known].mean()) / max(rows["score"].std(), SUREST)
    signals = np.column_stack(
        [np.full(len(rows), OF_THE_LEVEL), OF_THE_DOUBT * before, OF_THE_SCORE * score]
    )
    # The user sees the most doubted pairs, and a slope among those says nothing of the rest.
    signals = signals.clip(signals[known].min(0), signals[known].max(0))
    return sparse.hstack([signals, OF_A_WORD * words], "csr")


def _loss(log_odds: np.ndarray, labels: np.ndarray) -> float:
    return -float(log_expit((2 * labels - 1) * log_odds).sum())


def _fit(features: Any, start: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A logistic regression that starts from the doubts as they are."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = start + features @ weights
        slope = features.T @ (expit(log_odds) - labels) + weights
        return _loss(log_odds, labels) + float(weights @ weights) / 2, slope

    return np.asarray(minimize(loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B").x)
