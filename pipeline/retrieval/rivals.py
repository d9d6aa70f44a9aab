"""Find the photos that fit a query better with a rival word in it, such as another colour.

The constants are for the default encoder. `python -m benchmarks.search_rivals` checks them.
"""

import re
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..core.vectors import unit
from ..encoders.cached import CachedEncoder
from ..pairs.rival_words import LISTED, Group, replaced, uses_of
from .confidence import MATCHES, Assessment

SHARE_LOST = 0.5  # of a rival's lead, which is taken from the photo's cosine
ODDS_LOST = 50.0  # from the logit of its confidence, for a lead of 1
CLEAR_LEAD = 0.02  # beyond which the rival is named


class Leads(NamedTuple):
    """For each photo: its best rival word, and by how much that leads the query, if at all."""

    rivals: np.ndarray
    cosines: np.ndarray

    @classmethod
    def none(cls, photos: int) -> "Leads":
        return cls(np.full(photos, None), np.zeros(photos))

    def named(self, photos: np.ndarray) -> list[str | None]:
        return [self.rivals[at] if self.cosines[at] > CLEAR_LEAD else None for at in photos]

    def lowered(self, verdict: Assessment, matches: np.ndarray) -> Assessment:
        chances = expit(logit(verdict.confidences) - ODDS_LOST * self.cosines[matches])
        return verdict._replace(confidences=np.minimum.accumulate(chances))


def rival_leads(
    query: str, vector: np.ndarray, photos: np.ndarray, encoder: CachedEncoder
) -> Leads:
    """Only the rivals that a best match prefers as a bare prompt are tried within the query."""
    query = re.sub(r"(?i)\bgray\b", "grey", query)  # as the list spells it
    uses = [(group, *uses_of(group, [query])) for group in LISTED]
    if not any(words for _, _, words, _ in uses):
        return Leads.none(len(photos))
    lengths = np.sqrt(np.vecdot(photos, photos))
    own = photos @ unit(vector) / lengths
    best, swaps = photos[np.argsort(-own, kind="stable")[:MATCHES]], []
    for group, _, words, allowed in uses:
        if words:
            preferred = np.unique((best @ _prompts(group, encoder).T).argmax(1))
            swaps += [(words[0], group.words[at]) for at in preferred if not allowed[0, at]]
    if not swaps:
        return Leads.none(len(photos))
    texts = unit(encoder.unstored_captions([replaced(query, *swap) for swap in swaps]))
    others = photos @ texts.T / lengths[:, None]
    rivals = np.array([rival for _, rival in swaps], object)
    return Leads(rivals[others.argmax(1)], (others.max(1) - own).clip(min=0))


def _prompts(group: Group, encoder: CachedEncoder) -> np.ndarray:
    try:
        return unit(encoder.captions.get(group.prompts, "pooled"))
    except OSError:  # as in a store that may only be read
        return unit(encoder.unstored_captions(group.prompts))
