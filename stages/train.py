"""Train a captioner on one method's curriculum, with one seed."""

from pipeline.captioning.hyperparameters import ModelSettings, TrainSettings
from pipeline.captioning.training import Recipe, train_captioner
from pipeline.core.files import write_table
from pipeline.core.processes import rank
from pipeline.curriculum.plan import Curriculum
from pipeline.encoders.features import ImageFeatures
from pipeline.evaluation.references import References
from pipeline.pairs.table import PAIRS_FILE, PairTable
from pipeline.pairs.vocabulary import VocabularySettings
from pipeline.training.checkpoint import Checkpoint, course_key
from pipeline.training.distributed import process_group

from .workspace import (
    CHECKPOINTS,
    FEATURES,
    PREPARED,
    compute_settings,
    curriculum_folder,
    curve_file,
    model_folder,
    params,
    run,
    run_workers,
)


def main(method: str, seed: int) -> None:
    if run_workers("train", method, seed):
        return
    recipe = Recipe(
        params(VocabularySettings, "vocabulary"),
        params(ModelSettings, "model"),
        params(TrainSettings, "train"),
    )
    inputs = [PREPARED / PAIRS_FILE, *FEATURES.iterdir(), *curriculum_folder(method).iterdir()]
    key, seconds = course_key((recipe, seed), inputs), compute_settings().checkpoint_seconds
    checkpoint = Checkpoint(CHECKPOINTS, key, seconds)
    curriculum, features = Curriculum.load(curriculum_folder(method)), ImageFeatures(FEATURES)
    validation = References(PairTable.load(PREPARED).only("val").captions_by_image())
    with process_group():
        trained, curve = train_captioner(curriculum, features, validation, recipe, seed, checkpoint)
    if rank() == 0:
        trained.save(model_folder(method, seed))
        write_table(curve_file(method, seed), curve)
        checkpoint.discard()


if __name__ == "__main__":
    run(main)
