"""All of params.yaml. Each later stage validates only the sections that it reads."""

from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from pipeline.captioning.settings import (
    EvaluateSettings,
    ModelSettings,
    TrainSettings,
    VocabularySettings,
)
from pipeline.curriculum.buckets import CurriculumSettings
from pipeline.datasets.layouts import DatasetEntry
from pipeline.encoders.settings import FeatureSettings
from pipeline.report.settings import MethodName, ReportSettings
from pipeline.scoring.settings import ScoreSettings
from pipeline.settings import Settings, one_of

Item = TypeVar("Item")
Seed = Annotated[int, Field(ge=0, lt=2**63)]


def _without_repeats(items: list[Item]) -> list[Item]:
    for position, item in enumerate(items):
        if item in items[:position]:
            raise ValueError(f"{item!r} is listed twice")
    return items


class Params(Settings):
    dataset: str
    datasets: dict[str, DatasetEntry]
    methods: Annotated[list[MethodName], Field(min_length=1), AfterValidator(_without_repeats)]
    seeds: Annotated[list[Seed], Field(min_length=1), AfterValidator(_without_repeats)]
    features: FeatureSettings
    score: ScoreSettings
    curriculum: CurriculumSettings
    vocabulary: VocabularySettings
    model: ModelSettings
    train: TrainSettings
    evaluate: EvaluateSettings
    report: ReportSettings

    @model_validator(mode="after")
    def _dataset_is_defined(self) -> Self:
        one_of("dataset", self.datasets)(self.dataset)
        return self
