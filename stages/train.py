"""Train a captioner on one method's curriculum, with one seed."""

from pipeline.captioning.hyperparameters import ModelSettings, TrainSettings
from pipeline.captioning.model_folder import Captions
from pipeline.captioning.self_critical import train_self_critically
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
    curriculum, features = Curriculum.load(curriculum_folder(method)), ImageFeatures(FEATURES)
    validation = References(PairTable.load(PREPARED).only("val").captions_by_image())
    checkpoints: list[Checkpoint] = []

    def checkpoint() -> Checkpoint:
        key = course_key((recipe, seed, len(checkpoints)), inputs)
        checkpoints.append(Checkpoint(CHECKPOINTS, key, compute_settings().checkpoint_seconds))
        return checkpoints[-1]

    trained: Captions
    with process_group():
        if recipe.model.is_pretrained:
            from pipeline.captioning.fine_tuning import fine_tune  # seconds of imports

            trained, curve = fine_tune(
                curriculum, features, validation, recipe.model, recipe.train, seed, checkpoint()
            )
        else:
            trained, curve = train_captioner(
                curriculum, features, validation, recipe, seed, checkpoint()
            )
            if recipe.train.self_critical_steps:
                trained, curve = train_self_critically(
                    trained,
                    curve,
                    curriculum,
                    features,
                    validation,
                    recipe.train,
                    seed,
                    checkpoint(),
                )
    if rank() == 0:
        trained.save(model_folder(method, seed))
        write_table(curve_file(method, seed), curve)
        for finished in checkpoints:
            finished.discard()


if __name__ == "__main__":
    run(main)
