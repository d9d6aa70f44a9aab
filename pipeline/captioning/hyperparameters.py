"""The `model`, `train` and `evaluate` parameters, which are checked without importing torch."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ..core.methods import DEFAULT_CAPTIONER
from ..core.settings import Settings, one_of
from ..pairs.vocabulary import VocabularySettings

DESCRIPTION_FILE = "model.json"  # in a trained captioner's folder, which records them
PRETRAINED = "pretrained"
# Each from-scratch captioner's module in this package, and its class.
ARCHITECTURES = {
    "transformer": ("transformer", "TransformerCaptioner"),
    "butd": ("butd", "TopDownCaptioner"),
    "aoanet": ("aoanet", "AoaCaptioner"),
}
# The keys of `model` that each reads.
READ_BY = {
    "transformer": {"width", "feedforward", "heads", "encoder_layers", "decoder_layers", "dropout"},
    "butd": {"width", "attention_width", "dropout"},
    "aoanet": {"width", "heads", "encoder_layers", "dropout"},
    PRETRAINED: {"pretrained", "prompt", "adapt", "rank", "max_tokens", "max_pixels"},
}


class PretrainedSettings(Settings):
    pretrained: str = Field(default=DEFAULT_CAPTIONER, min_length=1)
    prompt: str = Field(default="Caption this image.", pattern=r"^[^<>]+$")
    adapt: Literal["answer", "whole"] = "whole"
    rank: int = Field(default=8, ge=1, le=1024)
    max_tokens: int = Field(default=48, ge=2, le=1024)
    max_pixels: int = Field(default=512 * 512, ge=32 * 32)


class ModelSettings(PretrainedSettings):
    architecture: Annotated[
        str, AfterValidator(one_of("architecture", [*ARCHITECTURES, PRETRAINED]))
    ]
    width: int = Field(default=64, ge=1)
    feedforward: int = Field(default=128, ge=1)
    heads: int = Field(default=4, ge=1)
    encoder_layers: int = Field(default=1, ge=0)
    decoder_layers: int = Field(default=1, ge=1)
    dropout: float = Field(default=0.2, ge=0, lt=1)
    attention_width: int = Field(default=96, ge=1)

    @property
    def is_pretrained(self) -> bool:
        return self.architecture == PRETRAINED

    def usual_learning_rate(self) -> float:
        """The higher one was tried on the default model's answer adapter alone."""
        if not self.is_pretrained:
            raise ValueError("learning_rate: auto is for a pretrained model. Give a number")
        return 0.002 if (self.pretrained, self.adapt) == (DEFAULT_CAPTIONER, "answer") else 0.001

    def in_effect(self) -> dict[str, Any]:
        return self.model_dump(include={"architecture", *READ_BY[self.architecture]})

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if "heads" in READ_BY[self.architecture] and self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


def _steps_or_auto(value: Any) -> Any:
    if value != "auto" and not (type(value) is int and value >= 1):
        raise ValueError(f"must be auto or a whole number of at least 1, not {value!r}")
    return value


class TrainSettings(Settings):
    batch_pairs: int = Field(ge=1)
    learning_rate: float = Field(gt=0)
    warmup_steps: int = Field(ge=1)
    weight_decay: float = Field(ge=0)
    label_smoothing: float = Field(ge=0, lt=1)
    max_gradient_norm: float = Field(gt=0)
    average_decay: float = Field(ge=0, lt=1)
    min_steps_per_validation: int = Field(ge=1, le=1_000_000)
    min_validations: int = Field(default=1, ge=1, le=1000)
    patience: int = Field(ge=1)
    stop: Literal["budget", "patience"] = "patience"
    max_steps: Annotated[int | Literal["auto"], BeforeValidator(_steps_or_auto)]
    schedule: Literal["inverse-sqrt", "step-decay"] = "inverse-sqrt"
    decay_every: int = Field(default=1800, ge=1)
    decay_factor: float = Field(default=0.8, gt=0, le=1)
    adam_beta2: float = Field(default=0.98, gt=0, lt=1)
    scheduled_sampling_max: float = Field(default=0.0, ge=0, le=1)
    scheduled_sampling_every: int = Field(default=3000, ge=1)
    self_critical_steps: int = Field(default=0, ge=0)
    self_critical_learning_rate: float = Field(default=2e-4, gt=0)

    @property
    def steps(self) -> int:
        """`max_steps`, once the budget has been found."""
        assert self.max_steps != "auto"
        return self.max_steps

    @property
    def keeps_best(self) -> bool:
        """The weights of the best validation, or else the last ones."""
        return self.stop == "patience"

    def in_effect(self) -> dict[str, Any]:
        """Without the details of what is switched off."""
        decays = self.stop == "patience" and self.schedule == "step-decay"
        is_read = {
            "schedule": self.stop == "patience",
            "decay_every": decays,
            "decay_factor": decays,
            "scheduled_sampling_every": self.scheduled_sampling_max > 0,
            "self_critical_learning_rate": self.self_critical_steps > 0,
        }
        return self.model_dump(exclude={key for key, read in is_read.items() if not read})


class Recipe(Settings):
    """All the parameters that decide a run."""

    vocabulary: VocabularySettings | None = None  # a pretrained captioner has its own
    model: ModelSettings
    train: TrainSettings

    def with_steps(self, steps: int) -> Self:
        return self.model_copy(update={"train": self.train.model_copy(update={"max_steps": steps})})


class Decoding(Settings):
    beam: int = Field(ge=1, le=1000)
    consensus: int = Field(default=0, ge=0, le=200)


class EvaluateSettings(Decoding):
    java_metrics: bool = True

    def decoding(self) -> Decoding:
        return Decoding(beam=self.beam, consensus=self.consensus)
