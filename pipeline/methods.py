"""A method is a scorer, a use of its score, and a pacing rule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    scorer: str  # a key of scoring.scorers.SCORERS
    use: str  # a key of curriculum.buckets.USES
    pacing: str  # a key of curriculum.pacing.PACING_RULES


METHODS = {
    # Baby Step over one bucket is plain training, under the others' stopping rule.
    "vanilla": Method(scorer="constant", use="ignore", pacing="baby-step"),
    "random": Method(scorer="random", use="easy-first", pacing="baby-step"),
    "simi": Method(scorer="simi", use="easy-first", pacing="baby-step"),
}
