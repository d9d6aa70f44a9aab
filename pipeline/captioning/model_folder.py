"""A trained captioner as a folder that stands alone: safetensors and JSON."""

import tempfile
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import pandas as pd

from ..core.files import read_record, write_record
from ..core.hardware import best_device
from ..encoders.cached import CachedEncoder
from ..encoders.cached_vlm import CachedVlm
from ..encoders.checkpoints import is_served
from ..encoders.features import ImageFeatures, write_grids
from ..pairs.table import PairTable
from ..pairs.vocabulary import Vocabulary
from ..training.weights import load_weights, save_weights
from .captioner import Captioner, Sizes
from .decoding import caption_images, consensus_captions
from .hyperparameters import (
    ARCHITECTURES,
    DESCRIPTION_FILE,
    PRETRAINED,
    ModelSettings,
    PretrainedSettings,
)
from .likelihood import negative_log_likelihoods
from .served import ServedCaptioner
from .training_set import TrainingSet

if TYPE_CHECKING:
    from .pretrained import PretrainedCaptioner

VOCABULARY_FILE = "vocabulary.json"
# Asked for "a caption", a chat model may well offer a list of them.
ONE_SENTENCE = "Describe this image in one short sentence."


class Captions(Protocol):
    """What stages and commands need of a finished captioner of either kind."""

    def caption(
        self, features: ImageFeatures, images: list[str], beam: int, consensus: int = 0
    ) -> dict[str, str]:
        """Only a captioner from nothing takes the `consensus` of samples."""

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]: ...

    def negative_log_likelihoods(
        self, pairs: pd.DataFrame, features: ImageFeatures
    ) -> np.ndarray: ...

    def save(self, folder: Path) -> None: ...


def pretrained_captioner(base: CachedVlm, settings: PretrainedSettings) -> "PretrainedCaptioner":
    from .answer_captioner import AnswerCaptioner  # transformers and peft take seconds to import
    from .chat_captioner import ChatCaptioner
    from .tree_captioner import TreeCaptioner

    if not base.keeps_tokens:
        return ChatCaptioner(base, settings)
    return (AnswerCaptioner if settings.adapt == "answer" else TreeCaptioner)(base, settings)


def load_captioner(folder: Path) -> Captions:
    description = read_record(folder / DESCRIPTION_FILE)
    if description["model"].pop("architecture") != PRETRAINED:
        return TrainedCaptioner.load(folder)
    settings = PretrainedSettings.model_validate(description["model"])
    captioner = pretrained_captioner(CachedVlm.as_recorded(description["features"]), settings)
    captioner.load_adapter(folder)
    return captioner


def named_captioner(name: str | None) -> Captions | ServedCaptioner:
    """A server, a study's folder, or else a pretrained model as it is. None is the default one."""
    if name and is_served(name):
        return ServedCaptioner(name, ONE_SENTENCE)
    if name and (Path(name) / DESCRIPTION_FILE).is_file():
        return load_captioner(Path(name))
    settings = PretrainedSettings(pretrained=name) if name else PretrainedSettings()
    base = CachedVlm(settings.pretrained)
    if not base.keeps_tokens:
        settings = settings.model_copy(update={"prompt": ONE_SENTENCE})
    return pretrained_captioner(base, settings)


def build_captioner(settings: ModelSettings, sizes: Sizes) -> Captioner:
    module, name = ARCHITECTURES[settings.architecture]
    model: Captioner = getattr(import_module(f".{module}", __package__), name)(settings, sizes)
    return model.to(best_device())


@dataclass(frozen=True)
class TrainedCaptioner:
    model: Captioner
    settings: ModelSettings
    vocabulary: Vocabulary
    feature_recipe: dict[str, Any]  # which encoder and preprocessing made its inputs

    def caption(
        self, features: ImageFeatures, images: list[str], beam: int, consensus: int = 0
    ) -> dict[str, str]:
        features.check_recipe(self.feature_recipe)
        if consensus:
            return consensus_captions(self.model, self.vocabulary, features, images, consensus)
        return caption_images(self.model, self.vocabulary, features, images, beam)

    def caption_photos(self, table: PairTable, beam: int) -> dict[str, str]:
        """Through the store, for photos that have no features yet."""
        recipe = self.feature_recipe
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            write_grids(table, CachedEncoder.as_recorded(recipe), recipe["grid"], Path(folder))
            features, images = ImageFeatures(Path(folder)), list(table.captions_by_image())
            return caption_images(self.model, self.vocabulary, features, images, beam)

    def negative_log_likelihoods(self, pairs: pd.DataFrame, features: ImageFeatures) -> np.ndarray:
        return negative_log_likelihoods(self.model, TrainingSet(pairs, features, self.vocabulary))

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        write_record(folder / VOCABULARY_FILE, {"words": self.vocabulary.words})
        description = {
            "model": self.settings.model_dump(exclude=set(PretrainedSettings.model_fields)),
            "sizes": asdict(self.model.sizes),
            "features": self.feature_recipe,
        }
        write_record(folder / DESCRIPTION_FILE, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = read_record(folder / DESCRIPTION_FILE)
        settings = ModelSettings.model_validate(description["model"])
        sizes = Sizes(**description["sizes"])
        model = build_captioner(settings, sizes)
        load_weights(model, folder)
        vocabulary = Vocabulary(read_record(folder / VOCABULARY_FILE)["words"], sizes.max_words)
        return cls(model.eval(), settings, vocabulary, description["features"])
