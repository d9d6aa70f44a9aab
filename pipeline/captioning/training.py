"""Train a captioner. Every method shares this, and only its curriculum differs."""

from dataclasses import dataclass

import pandas as pd

from ..compute import rank, world_size
from ..curriculum.plan import Curriculum
from ..distributed import gathered
from ..encoders.features import ImageFeatures
from ..evaluation.references import References
from ..hardware import keep_freed_memory, make_repeatable
from ..resumption import Checkpoint
from .captioner import Captioner, Sizes
from .decoding import caption_images
from .loop import TrainingLoop
from .model_folder import TrainedCaptioner, build_captioner
from .settings import ModelSettings, TrainSettings, VocabularySettings
from .training_set import TrainingSet
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Recipe:
    vocabulary: VocabularySettings
    model: ModelSettings
    train: TrainSettings


def train_captioner(
    curriculum: Curriculum,
    features: ImageFeatures,
    validation: References,
    recipe: Recipe,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> tuple[TrainedCaptioner, pd.DataFrame]:
    """The weights with the best greedy validation CIDEr, and the validation curve."""
    keep_freed_memory()
    make_repeatable(seed)
    vocabulary = Vocabulary.count(curriculum.pairs["caption"], recipe.vocabulary)
    training_set = TrainingSet(curriculum.training_pairs(), features, vocabulary)
    sample = training_set.sample_regions()
    _, regions, width = sample.shape
    sizes = Sizes(regions, width, len(vocabulary), vocabulary.max_words, training_set.levels)
    model = build_captioner(recipe.model, sizes)
    model.measure_features(sample)

    def validate(candidate: Captioner) -> float:
        images = validation.images[rank() :: world_size()]
        own = caption_images(candidate, vocabulary, features, images, beam=1) if images else {}
        captions = {image: caption for part in gathered(own) for image, caption in part.items()}
        return gathered(validation.cider(captions))[0]  # one score, so that all ranks merge alike

    pacing = curriculum.start(recipe.train.patience)
    loop = TrainingLoop(model, training_set, pacing, validate, recipe.train, seed)
    best, curve = loop.run(checkpoint)
    return TrainedCaptioner(best, recipe.model, vocabulary, features.recipe), curve
