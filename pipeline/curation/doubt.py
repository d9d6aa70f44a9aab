"""The chance that a pair is wrong, from all its signals, in a file of any share of wrong pairs.

Each kind of fault gives a log-likelihood ratio against a right pair. The file's share of each kind
is estimated from those ratios, and is then the prior. The ratios' weights are logistic regressions
that `python -m benchmarks.fit_doubt` fits and writes.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..scoring.similarity import DEFAULT_ENCODER

WEIGHTS_FILE = Path(__file__).with_name("doubt.json")
REVIEW_ABOVE = 0.5
RIVAL_ABOVE = 0.3  # lower, since such a pair comes with its correction and is quickly decided
# Of the right captions, those that fit their own photo best. In a narrower file, a true caption
# fits many photos, so the encoder cannot tell one that is nearly right.
LEAST_SINGLED_OUT = 0.55
LEAST_LEAD = 3.0  # over other photos, in their deviations. Among few, a caption wins by chance
# In the same deviations, the leads of another photo that a caption singles out: over its own photo,
# and over the next ones. The second spares a narrow file, where a true caption fits many alike.
LEAD_OVER_OWN, LEAD_OVER_NEXT = 1.0, 0.5
LOWEST_SIGNAL = -8.0
SMALLEST_SPREAD = 1e-3
UNSURE_SPREAD = 12  # a spread from so few pairs may be half of the true one
LARGEST_LOG_RATIO = 30.0
NEAREST = 4.0  # the largest log-ratio of a near miss, so that unrelated pairs do not count as such
# What a small file is drawn towards, as if it had this many more pairs: right, and of each kind.
PRIOR_RIGHT, PRIOR_WRONG = 6.0, 0.4
MOST_FITTED, ROUNDS = 20_000, 200
RATIO_ERROR = 0.3  # in log-odds of the share, since the weights were fitted on other data


@cache
def weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))


def fitted_for(kind: str, encoder: str) -> str:
    """The name of an encoder's own weights. One that has none takes the default encoder's."""
    return kind if encoder == DEFAULT_ENCODER else f"{kind} of {encoder}"


def log_ratio(signals: pd.DataFrame, kind: str, encoder: str = DEFAULT_ENCODER) -> pd.Series:
    own = weights().get(fitted_for(kind, encoder), weights()[kind])
    names = [name for name in own if name != "intercept"]
    return signals[names].dot(pd.Series(own)[names]) + own["intercept"]


def encoder_signals(pieces: pd.DataFrame, is_right: np.ndarray) -> pd.DataFrame:
    """Each in deviations from the file's right pairs, so that no subject or size shifts it."""
    raw = pieces[["fitted"]].assign(cosine=pieces["own"], margin=pieces["own"] - pieces["best"])
    # Many captions of similar photos would otherwise pass for the usual ones, and hide each other.
    lead = pieces[["own", "next"]].rsub(pieces["top"], axis=0) / pieces["spread"].mean()
    is_right = is_right & ~(lead > [LEAD_OVER_OWN, LEAD_OVER_NEXT]).all(axis=1).to_numpy()
    right = raw[is_right] if is_right.sum() > 1 else raw
    # Half from the better side alone, which the remaining faults do not widen.
    spread = (right.quantile(0.8413) - right.median() + right.std(ddof=0)) / 2
    spread *= 1 + UNSURE_SPREAD / len(right)
    signals = ((raw - right.median()) / spread.clip(lower=SMALLEST_SPREAD)).fillna(0)
    sentences = pieces.groupby("pair")["pair"].transform("size")
    leads = ((pieces["own"] - pieces["usual"]) / pieces["spread"].clip(lower=SMALLEST_SPREAD))[
        right.index
    ]
    is_broad = (right["margin"] > 0).mean() > LEAST_SINGLED_OUT and leads.median() > LEAST_LEAD
    return signals.clip(lower=LOWEST_SIGNAL).assign(sentences=np.log(sentences), broad=is_broad)


def chances(log_ratios: pd.DataFrame) -> pd.DataFrame:
    """Of each kind of fault, which is a column, for each pair. NaN says that it cannot have it.

    The kinds' shares are those that explain the file best, by expectation-maximisation.
    """
    ratios = np.nan_to_num(np.exp(log_ratios.clip(upper=LARGEST_LOG_RATIO).to_numpy(np.float64)))
    ratios = np.column_stack([np.ones(len(ratios)), ratios])
    some = ratios[np.argsort(ratios.sum(1))[:: len(ratios) // MOST_FITTED + 1]]
    shares = prior = np.array([PRIOR_RIGHT, *[PRIOR_WRONG] * log_ratios.shape[1]])
    for _ in range(ROUNDS):
        shares = prior + shares * (some.T @ (1 / (some @ shares)))
    posterior = ratios * shares / (ratios @ shares)[:, None]
    return pd.DataFrame(posterior[:, 1:], log_ratios.index, log_ratios.columns)


def quick_ratios(pieces: pd.DataFrame, unrelated: pd.Series) -> pd.DataFrame:
    """For each pair with a caption. A `near` miss is as bad as its worst sentence."""
    near = pieces["near"].where(pieces["broad"]).groupby(pieces["pair"]).max()
    return pd.DataFrame({"near": near.clip(upper=NEAREST), "unrelated": unrelated[near.index]})


def review_line(has_rival: pd.Series) -> np.ndarray:
    return np.where(has_rival, RIVAL_ABOVE, REVIEW_ABOVE)


class Share(NamedTuple):
    estimate: float
    low: float  # of a 95% interval
    high: float


def wrong_share(doubts: np.ndarray) -> Share:
    """The less sure the single doubts are, the less they say of the share."""
    count = len(doubts)
    share = (doubts.sum() + 0.5) / (count + 1)
    unsure = min((doubts * (1 - doubts)).mean() / (share * (1 - share)), 0.99)
    variance = unsure / (1 - unsure) / (count * share * (1 - share))  # of the share's log-odds
    reach = 1.96 * np.sqrt(variance + RATIO_ERROR**2)
    low, high = expit(logit(share) + np.array([-reach, reach]))
    return Share(
        float(doubts.mean()), float(min(low, doubts.mean())), float(max(high, doubts.mean()))
    )
