"""Caption the photos of every test set with one trained model, and score the captions."""

from contextlib import closing, nullcontext
from pathlib import Path

import pandas as pd

from pipeline.captioning.hyperparameters import EvaluateSettings
from pipeline.core.files import read_record, write_record, write_table
from pipeline.core.progress import tell
from pipeline.encoders.features import ImageFeatures
from pipeline.evaluation.caption_metrics import Scores, score_captions
from pipeline.evaluation.java_metrics import Meteor
from pipeline.evaluation.references import References
from pipeline.pairs.table import PairTable

from .workspace import (
    FEATURES,
    PREPARED,
    TEST_SET_INDEX,
    TEST_SETS,
    evaluation_folder,
    model_folder,
    params,
    run,
)


def record(
    captions: dict[str, str], table: PairTable, folder: Path, meteor: Meteor | None
) -> Scores:
    references = References(table.captions_by_image())
    scores = score_captions(captions, references, meteor)
    own = {image: captions[image] for image in references.images}
    by_image = pd.DataFrame({"caption": own, "CIDEr": scores.cider_by_image})
    write_table(folder / "captions.parquet", by_image.reset_index(names="image"))
    write_record(folder / "scores.json", {"scores": scores.overall, "left_out": scores.left_out})
    return scores


def evaluate(method: str, seed: int, meteor: Meteor | None) -> None:
    # Imported here, so that torch and Java load side by side.
    from pipeline.captioning.decoding import caption_images
    from pipeline.captioning.model_folder import TrainedCaptioner

    beam = params(EvaluateSettings, "evaluate").beam
    trained = TrainedCaptioner.load(model_folder(method, seed))

    def caption(table: PairTable, folder: Path) -> dict[str, str]:
        features, images = ImageFeatures(folder), list(table.captions_by_image())
        features.check_recipe(trained.feature_recipe)
        return caption_images(trained.model, trained.vocabulary, features, images, beam)

    table = PairTable.load(PREPARED).only("test")
    scores = record(caption(table, FEATURES), table, evaluation_folder(method, seed), meteor)
    for note in scores.notes():
        tell(note)

    for name in read_record(TEST_SET_INDEX)["test_sets"]:
        table = PairTable.load(TEST_SETS / name)
        captions = caption(table, TEST_SETS / name / "features")
        for domain, part in ({"": table} | table.by_domain()).items():
            record(captions, part, evaluation_folder(method, seed, name) / domain, meteor)


def main(method: str, seed: int) -> None:
    with_java = params(EvaluateSettings, "evaluate").java_metrics
    with closing(Meteor()) if with_java else nullcontext() as meteor:
        evaluate(method, seed, meteor)


if __name__ == "__main__":
    run(main)
