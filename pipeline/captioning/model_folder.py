"""A trained captioner as a folder that stands alone: safetensors and JSON."""

from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from ..core.files import read_record, write_record
from ..core.hardware import best_device
from ..pairs.vocabulary import Vocabulary
from ..training.weights import load_weights, save_weights
from .captioner import Captioner, Sizes
from .hyperparameters import ARCHITECTURES, ModelSettings

DESCRIPTION_FILE = "model.json"
VOCABULARY_FILE = "vocabulary.json"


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

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder)
        write_record(folder / VOCABULARY_FILE, {"words": self.vocabulary.words})
        description = {
            "model": self.settings.model_dump(),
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
