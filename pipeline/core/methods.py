"""A method says how the training pairs are used: by which score, in which order, and which not."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .settings import Settings

BABY_STEP = "baby-step"
COLUMN = "column:"  # then the name of a column of the caption file
COSINE_SCORERS = ("simi", "simi-fitted", "simi-clip")  # whose encoders can make findings


class CurriculumSettings(Settings):
    """What a method takes where its definition is silent."""

    L: int = Field(ge=1)
    pacing: str = BABY_STEP
    steps: int = Field(default=3000, ge=1)
    levels: int = Field(default=3, ge=2)


def _what_to_drop(value: Any) -> Any:
    if value in (None, 0) and value is not False:
        return "none"
    if value not in ("none", "wrong") and not (isinstance(value, float) and 0 < value < 1):
        raise ValueError(f"must be none, wrong, or a share below 1 such as 0.2, not {value!r}")
    return value


class Method(Settings):
    """An entry of `define`."""

    score: str = Field(min_length=1)  # one of simicl's scorers, a plug-in's, or column:NAME
    easy: Literal["low", "high"] | None = None  # the easy end of a plug-in's or a column's score
    order: Literal["easy-first", "hard-first", "none"] = "easy-first"
    drop: Annotated[Literal["none", "wrong"] | float, BeforeValidator(_what_to_drop)] = "none"
    repair: bool = False  # a wrong caption moves to a photo that it fits
    condition: bool = False  # the level of a pair's score is an input of the captioner
    L: int | None = Field(default=None, ge=1)
    pacing: str | None = None
    steps: int | None = Field(default=None, ge=1)
    levels: int | None = Field(default=None, ge=2)

    @model_validator(mode="after")
    def _every_key_has_an_effect(self) -> Self:
        if self.order == "none" and (self.L or self.pacing or self.steps):
            raise ValueError("L, pacing and steps need an order, and order is none")
        if self.repair and self.drop != "wrong":
            raise ValueError("repair needs drop: wrong")
        if self.levels and not self.condition:
            raise ValueError("levels needs condition: true")
        return self

    def with_defaults(self, curriculum: CurriculumSettings) -> Self:
        """Only what the method reads is filled in, so no other parameter can retrain it."""
        read = ["levels"] if self.condition else []
        if self.order != "none":
            is_clocked = (self.pacing or curriculum.pacing) != BABY_STEP
            read += ["L", "pacing", *(["steps"] if is_clocked else [])]
        values = {key: getattr(self, key) or getattr(curriculum, key) for key in read}
        return self.model_copy(update={"steps": None} | values)

    @property
    def column(self) -> str | None:
        return self.score.removeprefix(COLUMN) if self.score.startswith(COLUMN) else None


METHODS = {
    "vanilla": Method(score="constant", order="none"),
    "random": Method(score="random"),
    "simi": Method(score="simi"),
    "anti": Method(score="simi", order="hard-first"),
    "filter": Method(score="simi", order="none", drop="wrong"),
    "repair": Method(score="simi", order="none", drop="wrong", repair=True),
    "conditioned": Method(score="simi", order="none", condition=True),
    "simi-fitted": Method(score="simi-fitted"),
    "simi-clip": Method(score="simi-clip"),
    "simi-vilt": Method(score="simi-vilt"),
    "simi-vilt-cc": Method(score="simi-vilt-cc"),
    "simi-vilt-fl": Method(score="simi-vilt-fl"),
    "simi-vlm": Method(score="simi-vlm"),
    "addup": Method(score="addup"),
    "bootstrap": Method(score="bootstrap"),
    "simi-vse": Method(score="simi-vse"),
    "uncertainty": Method(score="uncertainty"),
}


class ReportSettings(Settings):
    method: str
    baseline: str | None = None
    unknown_share: float = Field(default=0.5, ge=0, lt=1)
    check_references: bool = False
