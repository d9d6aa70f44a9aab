"""Train a captioner on one method's curriculum, with one seed."""

from pipeline.captioning.settings import ModelSettings, TrainSettings, VocabularySettings
from pipeline.captioning.training import Recipe, train_captioner
from pipeline.compute import rank
from pipeline.curriculum.plan import Curriculum
from pipeline.datasets.table import PAIRS_FILE, PairTable
from pipeline.distributed import process_group
from pipeline.encoders.features import ImageFeatures
from pipeline.evaluation.references import References
from pipeline.files import write_table

from .checkpoints import checkpoint_for
from .workers import run_workers
from .workspace import FEATURES, PREPARED, curriculum_folder, curve_file, model_folder, params, run


def main(method: str, seed: int) -> None:
    if run_workers("train", method, seed):
        return
    recipe = Recipe(
        params(VocabularySettings, "vocabulary"),
        params(ModelSettings, "model"),
        params(TrainSettings, "train"),
    )
    inputs = [PREPARED / PAIRS_FILE, *FEATURES.iterdir(), *curriculum_folder(method).iterdir()]
    checkpoint = checkpoint_for((recipe, seed), inputs)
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
