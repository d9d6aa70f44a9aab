"""A method is a scorer and a use of its score."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    scorer: str  # a key of scoring.scorers.SCORERS
    use: str = "easy-first"  # a key of curriculum.uses.USES
    teacher: str | None = None  # the trained model that its scorer reads

    @property
    def leaves_pairs_out(self) -> bool:
        return self.use in ("filter", "repair")


METHODS = {
    "vanilla": Method("constant", use="ignore"),
    "random": Method("random"),
    "simi": Method("simi"),
    "anti": Method("simi", use="hard-first"),
    "filter": Method("simi", use="filter"),
    "repair": Method("simi", use="repair"),
    "conditioned": Method("simi", use="condition"),
    "simi-clip": Method("simi-clip"),
    "simi-vilt": Method("simi-vilt"),
    "simi-vilt-cc": Method("simi-vilt-cc"),
    "simi-vilt-fl": Method("simi-vilt-fl"),
    "addup": Method("addup"),
    "bootstrap": Method("bootstrap", teacher="vanilla"),
    "simi-vse": Method("simi-vse", teacher="retrieval"),
    "uncertainty": Method("uncertainty", teacher="retrieval"),
}
