"""A method is a scorer and a strategy, which says what training does with the score."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from .settings import Settings, one_of


@dataclass(frozen=True)
class Method:
    scorer: str  # a key of SCORERS in any module of scoring/
    strategy: str = "easy-first"  # a key of curriculum.strategies.STRATEGIES
    teacher: str | None = None  # the trained model that its scorer reads

    @property
    def leaves_pairs_out(self) -> bool:
        return self.strategy in ("filter", "repair")

    @property
    def measures_a_match(self) -> bool:
        """The other scorers also find a long or unusual caption hard."""
        return self.scorer.startswith("simi")


METHODS = {
    "vanilla": Method("constant", strategy="ignore"),
    "random": Method("random"),
    "simi": Method("simi"),
    "anti": Method("simi", strategy="hard-first"),
    "filter": Method("simi", strategy="filter"),
    "repair": Method("simi", strategy="repair"),
    "conditioned": Method("simi", strategy="condition"),
    "simi-clip": Method("simi-clip"),
    "simi-vilt": Method("simi-vilt"),
    "simi-vilt-cc": Method("simi-vilt-cc"),
    "simi-vilt-fl": Method("simi-vilt-fl"),
    "simi-vlm": Method("simi-vlm"),
    "addup": Method("addup"),
    "bootstrap": Method("bootstrap", teacher="vanilla"),
    "simi-vse": Method("simi-vse", teacher="retrieval"),
    "uncertainty": Method("uncertainty", teacher="retrieval"),
}

COSINE_SCORERS = ("simi", "simi-clip")  # whose encoders can make findings

MethodName = Annotated[str, AfterValidator(one_of("method", METHODS))]


class ReportSettings(Settings):
    method: MethodName
    unknown_share: float = Field(default=0.5, ge=0, lt=1)
    check_references: bool = False
