"""Train a captioner on one method's curriculum, with one seed."""

from pipeline.captioning.settings import ModelSettings, TrainSettings, VocabularySettings
from pipeline.captioning.training import Recipe, train_captioner
from pipeline.curriculum.plan import Curriculum
from pipeline.datasets.table import PairTable
from pipeline.encoders.features import ImageFeatures
from pipeline.evaluation.references import References
from pipeline.files import write_table

from .workspace import FEATURES, PREPARED, curriculum_folder, curve_file, model_folder, params, run


def main(method: str, seed: int) -> None:
    recipe = Recipe(
        params(VocabularySettings, "vocabulary"),
        params(ModelSettings, "model"),
        params(TrainSettings, "train"),
    )
    curriculum = Curriculum.load(curriculum_folder(method))
    validation = References(PairTable.load(PREPARED).only("val").captions_by_image())
    trained, curve = train_captioner(curriculum, ImageFeatures(FEATURES), validation, recipe, seed)
    trained.save(model_folder(method, seed))
    write_table(curve_file(method, seed), curve)


if __name__ == "__main__":
    run(main)
