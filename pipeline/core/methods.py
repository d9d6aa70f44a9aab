"""A method says how the training pairs are used: by which score, in which order, and which not."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from .settings import Settings

BABY_STEP = "baby-step"
COLUMN = "column:"  # then the name of a column of the caption file
COSINE_SCORERS = ("simi", "simi-fitted", "simi-clip")  # whose encoders can make findings
DEFAULT_CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"


class CurriculumSettings(Settings):
    """What a method takes where its definition is silent."""

    L: int = Field(ge=1)
    pacing: str = BABY_STEP
    steps: int = Field(default=3000, ge=1)
    levels: int = Field(default=3, ge=2)
    writer: str = Field(default=DEFAULT_CAPTIONER, min_length=1)


Dropped = Literal["none", "wrong", "doubted"]


def _what_to_drop(value: Any) -> Any:
    if value in (None, 0) and value is not False:
        return "none"
    if value not in get_args(Dropped) and not (isinstance(value, float) and 0 < value < 1):
        raise ValueError(
            f"must be none, wrong, doubted, or a share below 1 such as 0.2, not {value!r}"
        )
    return value


class Method(Settings):
    """An entry of `define`."""

    score: str = Field(min_length=1)  # one of simicl's scorers, a plug-in's, or column:NAME
    easy: Literal["low", "high"] | None = None  # the easy end of a plug-in's or a column's score
    order: Literal["easy-first", "hard-first", "none"] = "easy-first"
    drop: Annotated[Dropped | float, BeforeValidator(_what_to_drop)] = "none"
    repair: bool = False  # a wrong caption moves to a photo that it fits
    rewrite: bool = False  # the photo of a dropped pair gets a caption from the `writer`
    weight: Literal["equal", "doubt"] = "equal"  # of each pair's loss
    condition: bool = False  # the level of a pair's score is an input of the captioner
    L: int | None = Field(default=None, ge=1)
    pacing: str | None = None
    steps: int | None = Field(default=None, ge=1)
    levels: int | None = Field(default=None, ge=2)
    writer: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _every_key_has_an_effect(self) -> Self:
        if self.order == "none" and (self.L or self.pacing or self.steps):
            raise ValueError("L, pacing and steps need an order, and order is none")
        if self.repair and self.drop != "wrong":
            raise ValueError("repair needs drop: wrong")
        if self.rewrite and self.drop == "none":
            raise ValueError("rewrite needs a drop, such as drop: wrong")
        if self.writer and not self.rewrite:
            raise ValueError("writer needs rewrite: true")
        if self.levels and not self.condition:
            raise ValueError("levels needs condition: true")
        return self

    def with_defaults(self, curriculum: CurriculumSettings) -> Self:
        """Only what the method reads is filled in, so no other parameter can retrain it."""
        read = ["levels"] * self.condition + ["writer"] * self.rewrite
        if self.order != "none":
            is_clocked = (self.pacing or curriculum.pacing) != BABY_STEP
            read += ["L", "pacing", *(["steps"] if is_clocked else [])]
        values = {key: getattr(self, key) or getattr(curriculum, key) for key in read}
        return self.model_copy(update={"steps": None} | values)

    @property
    def reads_findings(self) -> bool:
        return self.drop in ("wrong", "doubted") or self.weight == "doubt" or self.rewrite

    @property
    def column(self) -> str | None:
        return self.score.removeprefix(COLUMN) if self.score.startswith(COLUMN) else None


METHODS = {
    "vanilla": Method(score="constant", order="none"),
    "random": Method(score="random"),
    "simi": Method(score="simi"),
    "anti": Method(score="simi", order="hard-first"),
    "filter": Method(score="simi", order="none", drop="wrong"),
    "filter-doubted": Method(score="simi", order="none", drop="doubted"),
    "repair": Method(score="simi", order="none", drop="wrong", repair=True),
    "rewrite": Method(score="simi", order="none", drop="doubted", rewrite=True),
    "weighted": Method(score="simi", order="none", weight="doubt"),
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

# Why a pair is easy, by each of simicl's scores.
EASY_WHEN = {
    "simi": "its photo and caption are similar",
    "simi-fitted": "a judge fitted on these pairs finds that it fits",
    "simi-clip": "CLIP finds its photo and caption similar",
    "simi-vilt": "ViLT finds it a match",
    "simi-vilt-cc": "ViLT, tuned on COCO, finds it a match",
    "simi-vilt-fl": "ViLT, tuned on Flickr30k, finds it a match",
    "simi-vlm": "a vision-language model says that the photo shows the caption",
    "addup": "its photo has clear objects and its caption is likely text",
    "bootstrap": "the vanilla captioner finds its caption likely",
    "simi-vse": "the study's retrieval model finds its photo and caption similar",
    "uncertainty": "the study's retrieval model is sure of it",
}


def describe(method: Method) -> str:
    """In a sentence or two, for a reader who has not met the method."""
    score, ranks = method.score, method.order != "none" or isinstance(method.drop, float)
    order = "in a random order" if score == "random" else "from easy to hard"
    order = "from hard to easy" if method.order == "hard-first" and score != "random" else order
    dropped = {"wrong": "are probably wrong", "doubted": "are probably wrong, or doubted"}
    deeds = {
        f"leaves out the pairs that {dropped.get(str(method.drop))}": method.drop in dropped,
        f"leaves out the hardest {_percent(method.drop)}": isinstance(method.drop, float),
        "moves their captions to photos that fit": method.repair,
        "gives their photos captions that a model wrote": method.rewrite,
        "counts each pair less, the more it is doubted": method.weight == "doubt",
        "tells the captioner how easy each pair is": method.condition,
        f"adds the pairs {order}, in {method.L or 'several'} buckets": method.order != "none",
    }
    if not (done := [deed for deed, holds in deeds.items() if holds]):
        return "Plain training, on all pairs from the start."
    text = f"It {', and '.join(done)}."
    if score in ("random", "constant") or not (ranks or method.condition):
        return text
    own = f"its {f'column {method.column}' if method.column else score} is {method.easy or 'low'}"
    return f"{text} A pair is easy when {EASY_WHEN.get(score, own)}."


def _percent(drop: object) -> str:
    return f"{100 * drop:g}% of the pairs" if isinstance(drop, float) else ""


class ReportSettings(Settings):
    method: str
    baseline: str | None = None
    metric: str = "CIDEr"
    by: str | None = None
    unknown_share: float = Field(default=0.5, ge=0, lt=1)
    check_references: bool = False
