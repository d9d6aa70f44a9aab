"""A method is a scorer, a use of its score, and a pacing rule."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    scorer: str  # a key of scoring.scorers.SCORERS
    use: str  # a key of curriculum.buckets.USES
    pacing: str  # a key of curriculum.pacing.PACING_RULES
    teacher: str | None = None  # the trained model that its scorer reads


METHODS = {
    # Baby Step over one bucket is plain training, under the others' stopping rule.
    "vanilla": Method(scorer="constant", use="ignore", pacing="baby-step"),
    "random": Method(scorer="random", use="easy-first", pacing="baby-step"),
    "simi": Method(scorer="simi", use="easy-first", pacing="baby-step"),
    "simi-clip": Method(scorer="simi-clip", use="easy-first", pacing="baby-step"),
    "simi-vilt": Method(scorer="simi-vilt", use="easy-first", pacing="baby-step"),
    "simi-vilt-cc": Method(scorer="simi-vilt-cc", use="easy-first", pacing="baby-step"),
    "simi-vilt-fl": Method(scorer="simi-vilt-fl", use="easy-first", pacing="baby-step"),
    "addup": Method(scorer="addup", use="easy-first", pacing="baby-step"),
    "bootstrap": Method("bootstrap", use="easy-first", pacing="baby-step", teacher="vanilla"),
    "simi-vse": Method("simi-vse", use="easy-first", pacing="baby-step", teacher="retrieval"),
    "uncertainty": Method("uncertainty", use="easy-first", pacing="baby-step", teacher="retrieval"),
}
