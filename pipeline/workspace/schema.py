"""All of params.yaml. The names of methods are checked in methods.py, with the plug-ins."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationInfo,
    model_validator,
)

from ..captioning.hyperparameters import EvaluateSettings, ModelSettings, TrainSettings
from ..core.methods import CurriculumSettings, Method, ReportSettings
from ..core.processes import ComputeSettings
from ..core.settings import Settings, one_of
from ..curation.noise import NoiseSettings
from ..encoders.checkpoints import BOTTOM_UP, is_vgg
from ..encoders.features import FeatureSettings
from ..formats.layouts import DatasetEntry
from ..pairs.vocabulary import VocabularySettings
from ..retrieval.hyperparameters import RetrievalSettings
from ..scoring.scorers import ScoreSettings, Sections
from ..study.folds import OWN_TEST

Item = TypeVar("Item")
Seed = Annotated[int, Field(ge=0, lt=2**63)]
FolderName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]


def _without_repeats(items: list[Item]) -> list[Item]:
    for position, item in enumerate(items):
        if item in items[:position]:
            raise ValueError(f"{item!r} is listed twice")
    return items


def _with_learning_rate(train: Any, valid: ValidationInfo) -> Any:
    if isinstance(train, dict) and train.get("learning_rate") == "auto" and "model" in valid.data:
        return train | {"learning_rate": valid.data["model"].usual_learning_rate()}
    return train


class Params(Settings):
    dataset: str
    datasets: dict[str, DatasetEntry]
    methods: Annotated[list[str], Field(min_length=1), AfterValidator(_without_repeats)]
    define: dict[str, Method] = Field(default={})
    folds: int = Field(default=1, ge=1, le=20)
    seeds: Annotated[list[Seed], Field(min_length=1), AfterValidator(_without_repeats)]
    test_sets: Annotated[list[FolderName], AfterValidator(_without_repeats)] = Field(default=[])
    features: FeatureSettings
    score: Annotated[SerializeAsAny[Sections], BeforeValidator(ScoreSettings.model_validate)]
    curriculum: CurriculumSettings
    vocabulary: VocabularySettings
    model: ModelSettings
    train: Annotated[TrainSettings, BeforeValidator(_with_learning_rate)]
    evaluate: EvaluateSettings
    report: ReportSettings
    retrieval: RetrievalSettings = RetrievalSettings()
    noise: NoiseSettings = NoiseSettings()
    compute: ComputeSettings = ComputeSettings()

    @model_validator(mode="after")
    def _datasets_are_defined(self) -> Self:
        for name in (self.dataset, *self.test_sets):
            one_of("dataset", self.datasets)(name)
        if OWN_TEST in self.test_sets and self.folds > 1:
            raise ValueError(f"test_sets: {OWN_TEST} names the data set's own test split")
        if self.dataset in self.test_sets:
            raise ValueError(f"test_sets lists {self.dataset}, the data set that is trained on")
        return self

    @model_validator(mode="after")
    def _an_adapter_has_a_text_tower(self) -> Self:
        retrieval, encoder = self.retrieval, self.retrieval.encoder or self.features.encoder
        if (
            retrieval.enabled
            and retrieval.model.is_adapter
            and (encoder == BOTTOM_UP or is_vgg(encoder))
        ):
            raise ValueError(
                f"retrieval.model.architecture is adapter, but {encoder} reads no text. Set "
                "retrieval.encoder to a SigLIP or CLIP, or the architecture to vse++"
            )
        return self

    @model_validator(mode="after")
    def _scheduled_sampling_has_a_recurrent_model(self) -> Self:
        if self.train.scheduled_sampling_max and self.model.architecture not in ("butd", "aoanet"):
            raise ValueError("train.scheduled_sampling_max is for butd and aoanet. Set it to 0")
        return self

    @model_validator(mode="after")
    def _self_critical_training_is_from_scratch(self) -> Self:
        if self.train.self_critical_steps and self.model.is_pretrained:
            raise ValueError("train.self_critical_steps is not for a pretrained model. Set it to 0")
        return self
