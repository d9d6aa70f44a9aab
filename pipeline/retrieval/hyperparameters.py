"""The `retrieval` parameters."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from ..core.settings import Settings
from ..encoders.checkpoints import BOTTOM_UP

PAPER_TEMPERATURE = 1.0
# Two rows of a study's table, which the report quotes.
AVERAGED, UNTRAINED = "dropout, weights averaged", "pretrained encoder, untrained"


class VseSettings(Settings):
    joint_width: int = Field(default=512, ge=1)
    word_width: int = Field(default=128, ge=1)
    gru_width: int = Field(default=256, ge=1)
    text_dropout: float = Field(default=0.1, ge=0, lt=1)
    image_dropout: float = Field(default=0.2, ge=0, lt=1)
    min_count: int = Field(default=2, ge=1)
    max_words: int = Field(default=32, ge=1)
    architecture: Literal["vse++", "adapter"] = "vse++"
    adapter_width: int = Field(default=512, ge=1)

    @property
    def is_adapter(self) -> bool:
        return self.architecture == "adapter"


class VseTrainSettings(Settings):
    seed: int = Field(default=0, ge=0, lt=2**63)
    batch_pairs: int = Field(default=128, ge=2)
    margin: float = Field(default=0.2, gt=0)
    learning_rate: float = Field(default=0.002, gt=0)
    epochs: int = Field(default=12, ge=1)
    summed_epochs: int = Field(default=1, ge=0)
    decay_epoch: int = Field(default=8, ge=1)
    min_steps_per_epoch: int = Field(default=20, ge=1)
    max_gradient_norm: float = Field(default=2.0, gt=0)
    validation_photos: int = Field(default=1000, ge=2)
    baseline: bool = True
    adapter_batch_pairs: int = Field(default=1024, ge=2)


class VseEvaluateSettings(Settings):
    samples: list[Annotated[int, Field(ge=1)]] = Field(default=[1, 10, 30, 50], min_length=1)
    temperatures: list[Annotated[float, Field(ge=0.001)]] = Field(
        default=[0.2, 0.1, 0.05, 0.03, 0.02, 0.01], min_length=1
    )
    fold_photos: int = Field(default=1000, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**63)


class RetrievalSettings(Settings):
    enabled: bool = True
    encoder: str | None = Field(default=None, min_length=1)
    model: VseSettings = VseSettings()
    train: VseTrainSettings = VseTrainSettings()
    evaluate: VseEvaluateSettings = VseEvaluateSettings()

    @field_validator("encoder")
    @classmethod
    def _is_a_model(cls, encoder: str | None) -> str | None:
        if encoder == BOTTOM_UP:
            raise ValueError(f"for {BOTTOM_UP}, set features.encoder to it and this to null")
        return encoder
