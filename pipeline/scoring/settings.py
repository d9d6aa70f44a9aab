"""The `score` parameters, a section for each scorer that has any."""

from pydantic import Field

from ..encoders.settings import open_clip_name
from ..settings import Settings


class ScorerSettings(Settings):
    def models(self) -> list[str]:
        """The pretrained models that it names, each of which may be a local file or folder."""
        return []


class SimiSettings(ScorerSettings):
    encoder: str = Field(min_length=1)

    def models(self) -> list[str]:
        return [self.encoder]


class ClipSettings(ScorerSettings):
    model: str = Field(default="ViT-B-32-quickgelu", min_length=1)
    pretrained: str | None = "openai"

    @property
    def encoder(self) -> str:
        return open_clip_name(self.model, self.pretrained)

    def models(self) -> list[str]:
        return [self.encoder]


class ViltSettings(ScorerSettings):
    model: str = Field(min_length=1)
    processor: str = Field(default="dandelin/vilt-b32-mlm", min_length=1)

    def models(self) -> list[str]:
        return [self.model, self.processor]


class AddupSettings(ScorerSettings):
    weight: float = Field(default=0.6, alias="lambda", ge=0, le=1)
    K: int = Field(default=10, ge=1)
    detector: str = Field(default="facebook/detr-resnet-50", min_length=1)
    detector_size: int = Field(default=224, ge=32)
    language_model: str = Field(default="openai-community/gpt2", min_length=1)

    def models(self) -> list[str]:
        return [self.detector, self.language_model]


class UncertaintySettings(ScorerSettings):
    samples: int = Field(default=50, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**63)


class RandomSettings(ScorerSettings):
    seed: int = Field(ge=0)


class ScoreSettings(Settings):
    simi: SimiSettings
    random: RandomSettings
    clip: ClipSettings = Field(default=ClipSettings(), alias="simi-clip")
    vilt: ViltSettings = Field(
        default=ViltSettings(model="dandelin/vilt-b32-mlm-itm"), alias="simi-vilt"
    )
    vilt_cc: ViltSettings = Field(
        default=ViltSettings(model="dandelin/vilt-b32-finetuned-coco"), alias="simi-vilt-cc"
    )
    vilt_fl: ViltSettings = Field(
        default=ViltSettings(model="dandelin/vilt-b32-finetuned-flickr30k"), alias="simi-vilt-fl"
    )
    addup: AddupSettings = AddupSettings()
    uncertainty: UncertaintySettings = UncertaintySettings()

    def of(self, scorer: str) -> ScorerSettings:
        """The section that is named after `scorer`, or an empty one."""
        name = self.names_by_key().get(scorer)
        return getattr(self, name) if name else ScorerSettings()
