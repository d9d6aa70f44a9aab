"""From an encoder's evidence to what is sure of each pair: a mismatch, a shift, a shared text."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..pairs.table import PairTable
from .doubt import encoder_signals, log_ratio
from .evidence import NEIGHBOURS, OFFSETS, Evidence
from .form_texts import is_form_text
from .forms import is_in_plain_words, wording
from .mismatch import LEAST_SEPARATION, Mixture, fits_of
from .shifts import shifted_by

FEWEST_PHOTOS = 5  # to compare a caption with
FEWEST_SHARERS = 3
MOST_FORM_TEXT = 0.25  # of a file in which no caption fits. More is likely its own set of labels
# In standard deviations of the cosines with other photos, as the fits of mismatch.py are.
VAGUE_FIT = 1.0  # with the other photos
HOME_GAIN = 1.5  # of the photo that a dropped caption would fit, over its own
CLEAR_GAIN = 2.0  # of its own photo over the others, at which even a file name is a caption
ALIKE = 2.0  # the `likeness` from which photos that share a caption are a class

FLAGS = ["mismatch", "shared", "form_text", "vague", "fits_clearly"]


@dataclass(frozen=True)
class Judgement:
    # A row for each pair: `score`; FLAGS; the log-likelihood ratio that its caption is `unrelated`;
    # the `shift` to the row that it belongs to; and whether it is `foreign`, or `unread` for that.
    pairs: pd.DataFrame
    # A row for each sentence: `pair`, `text`, the encoder's signals, and from those the
    # log-likelihood ratio that it is a `near` miss.
    pieces: pd.DataFrame
    evidence: Evidence
    tells_apart: bool
    notes: list[str]


def apply_rules(table: PairTable, evidence: Evidence) -> Judgement:
    found, pieces = evidence.pairs, evidence.pieces
    own, usual, home = (fits_of(found[name], found) for name in ("own", "usual", "home"))
    flags = dict.fromkeys([*FLAGS, "foreign", "unread"], False)
    pairs = pd.DataFrame({"score": found["own"], "unrelated": 0.0, "shift": 0, **flags})
    pairs["fits_clearly"] = own - usual > CLEAR_GAIN

    def judgement(is_wrong: np.ndarray, note: str | None = None) -> Judgement:
        signals = pieces[["pair", "text"]].join(encoder_signals(pieces, ~is_wrong[pieces["pair"]]))
        signals["near"] = log_ratio(signals, "quick", evidence.encoder.name)
        return Judgement(pairs, signals, evidence, note is None, [note] if note else [])

    if len(evidence.photos.sample) < FEWEST_PHOTOS:
        note = f"With under {FEWEST_PHOTOS} photos, no caption can be compared with others."
        return judgement(np.zeros(len(pairs), bool), note)
    beside = fits_of(found[NEIGHBOURS], found)
    pairs["shift"] = shift = _shifts(own, found["fitted"].to_numpy(), beside, usual)
    # The rest is judged as if those were moved back.
    moved_back = beside[np.arange(len(pairs)), np.searchsorted(OFFSETS, shift)]
    fits = np.where(shift == 0, found["fitted"], moved_back)
    mixture, form_text = Mixture.of(fits), is_form_text(table.pairs, evidence, own - usual)
    pairs["form_text"] = form_text & (mixture.tells_apart or form_text.mean() <= MOST_FORM_TEXT)
    if not mixture.tells_apart:
        return judgement(
            shift != 0,
            f"{evidence.encoder.name} finds these captions no better for their own photos than for "
            "others, so it cannot tell which are wrong. It may not know their language or "
            "subject, the photos may all be alike, or nearly all pairs may be wrong.",
        )

    is_low = fits < mixture.mean - 2 * mixture.deviation
    sharing = _sharing(table, evidence, own - usual, is_low)
    pairs["unrelated"] = np.nan_to_num(-mixture.support(found["fitted"].to_numpy()))
    pairs["shared"] = sharing["unrelated"] & is_low
    pairs["vague"] = is_low & (usual > VAGUE_FIT) & (own - usual < LEAST_SEPARATION)
    # A true caption that the encoder does not understand fits its photo poorly too. But then it
    # fits no other photo much better, or it is a code, or the photos that share it are alike.
    is_sure = mixture.is_surely_wrong(fits) & (home - own > HOME_GAIN) & ~pairs["vague"]
    is_sure &= ~(evidence.likeness > ALIKE) & ~sharing["unknown"]
    captions = zip(is_sure, table.captions(), strict=True)
    pairs["mismatch"] = [sure and is_in_plain_words(caption) for sure, caption in captions]
    return judgement((shift != 0) | (mixture.chance_of_wrong(fits) > 0.5))


def _sharing(
    table: PairTable, evidence: Evidence, gains: np.ndarray, is_low: np.ndarray
) -> pd.DataFrame:
    """Whether a pair's text is on many `unrelated` photos that it does not fit, or names a class
    of like photos by which the encoder shows that the text is `unknown` to it."""
    rows = pd.DataFrame({"family": evidence.photos.families, "gain": gains, "low": is_low})
    rows["alike"], texts = evidence.likeness > ALIKE, table.pairs["caption"].map(wording).to_numpy()
    every, alike = rows.groupby(texts), rows[["family", "gain"]].where(rows["alike"]).groupby(texts)
    means = every[["gain", "low", "alike"]].transform("mean")
    is_unfit = (means["gain"] < LEAST_SEPARATION) & (means["low"] > 0.5) & (means["alike"] < 0.5)
    is_class = alike["family"].transform("nunique") >= FEWEST_SHARERS
    return pd.DataFrame(
        {
            "unrelated": is_unfit & (every["family"].transform("nunique") >= FEWEST_SHARERS),
            "unknown": is_class & (alike["gain"].transform("mean") < LEAST_SEPARATION),
        }
    )


def _shifts(
    fits: np.ndarray, fitted: np.ndarray, beside: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    mixtures = [Mixture.of(fits)]
    if not mixtures[0].tells_apart:  # as when the whole file has slipped
        mixtures = [mixture for mixture in map(Mixture.of, beside.T) if mixture.tells_apart]
    if not mixtures:
        return np.zeros(len(fits), int)
    mixture = min(mixtures, key=lambda own: own.wrong_share)
    # A vague caption fits the next row's photo as it fits any other.
    beside = np.where(beside - usual[:, None] < LEAST_SEPARATION, np.nan, beside)
    # Among photos of one kind, a true caption may well fit the next one better.
    support = mixture.support(np.column_stack([np.fmax(fits, fitted), beside]))
    return shifted_by(support, OFFSETS, mixture.wrong_share)
